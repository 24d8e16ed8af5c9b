"""The profile of the red cells in circulating blood.

Their RNA is that of reticulocytes, which no study here has sorted. Erythroblasts are a poor stand-in: they
divide, and they lack much of what reticulocytes keep. So the profile is what whole blood has beyond the white
cells that were sorted from the same draws, as far as that rises and falls with red-cell genes.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from pooling import per_million, study_means
from public_data import Data
from scipy.optimize import nnls

from skdeconv._expression import current_symbols

RED_CELL = "Red cell"
# What whole blood has beyond the six sorted types. Red cells come first.
UNSORTED = [
    ["ALAS2", "SLC4A1", "SELENBP1", "EPB42", "AHSP"],
    ["PF4", "PPBP", "TUBB1", "GNG11"],
    ["ALOX15", "SIGLEC8", "CLC", "PRSS33"],
]
WELL_MEASURED = 30  # transcripts in a million, from which a gene helps to find a sample's white cells
LEAST_INHERITED = 1  # a reticulocyte has no nucleus, so it can keep only what an erythroblast made
NEARLY_ALL = 0.9  # of a gene in whole blood, that the white cells do not give
LEAST_T = 2.5  # of a gene's slope on the red-cell genes


def with_red_cells(data: Data, studies: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The studies' mean profiles, by folder, with a row for red cells in one of them.

    A basis that leaves out the study of whole blood must make do with erythroblasts.
    """
    folder = "references/linsley" if "references/linsley" in studies else "references/corces"
    row = reticulocytes(data) if folder == "references/linsley" else erythroblasts(data)
    means = studies[folder].copy()
    means.loc[RED_CELL] = row
    return {**studies, folder: means}


@cache
def erythroblasts(data: Data) -> pd.Series:
    return study_means(data, "references/corces", {RED_CELL: "Ery"}).loc[RED_CELL]


@cache
def reticulocytes(data: Data) -> pd.Series:
    """Transcripts in a million, from the whole blood and sorted cells of Linsley et al. 2014."""
    counts, sheet = data.expression("references/linsley"), data.table("references/linsley/samples.tsv")
    values = per_million(counts).set_axis(current_symbols(counts.columns), axis=1)
    is_whole = sheet.lineage_model_labelled.isna()
    whole = values[is_whole]
    white = pd.DataFrame(
        [
            white_part(whole.loc[sample], values[~is_whole & (sheet.donor == sheet.donor[sample])])
            for sample in whole.index
        ]
    )
    gaps = np.log(whole + 1) - np.log(white + 1)
    scores = [np.log(whole[genes] + 1).mean(axis=1) for genes in UNSORTED]
    design = np.column_stack([*scores, np.ones(len(whole))])
    coefficients, squares = np.linalg.lstsq(design, gaps, rcond=None)[:2]
    errors = np.sqrt(squares / (len(whole) - design.shape[1]) * np.linalg.inv(design.T @ design)[0, 0])

    level, gap = np.expm1(np.log1p(whole).mean()), (1 - np.exp(-gaps.mean())).clip(lower=0)
    precursor = erythroblasts(data).reindex(whole.columns, fill_value=0)
    # On the log scale, a gene's slope on a source is that source's share of it.
    follows = (coefficients[0] > LEAST_T * errors) & (precursor >= LEAST_INHERITED)
    share = np.minimum(coefficients[0], gap).where(follows, 0)
    # The globins were depleted, by a different amount in each sample, which hides their slope.
    share = share.mask((gap > NEARLY_ALL) & (precursor > level), gap)
    # At a white cell's level, so small a source cannot be seen at all. There the erythroblast has to serve.
    unseen = np.minimum(precursor, white.mean())
    profile = share * level / (share @ level) * 1e6 + unseen
    return profile / profile.sum() * 1e6


def white_part(whole: pd.Series, sorted_cells: pd.DataFrame) -> pd.Series:
    """The mixture of a donor's sorted cells that fits their whole blood, by relative error."""
    mean = sorted_cells.mean()
    used = mean > WELL_MEASURED
    scale = (mean + whole)[used]
    shares = nnls((sorted_cells.loc[:, used] / scale).T, whole[used] / scale)[0]
    return (shares @ sorted_cells).rename(whole.name)
