"""Find the bundled basis that best suits samples which their own does not explain."""

from functools import cache

import numpy as np

from skdeconv._expression import Expression, match_genes, species_of
from skdeconv.basis import Basis, bundled_for
from skdeconv.deconvolution._diagnosis import misfit, reasons
from skdeconv.deconvolution._model import Model

_SAMPLES_TO_TRY = 5

_model_of = cache(Model)  # of the bundled bases only, which are cached too


def best_bundled_basis(expression: Expression, rows: np.ndarray, tried: Basis) -> Basis | None:
    """Of the bases of their species that explain most of some of these ``rows``, that with the least misfit.

    A basis with a remainder explains any solid tissue, so it is named only if no other does.
    """
    values = expression.dense_rows(rows[:: -(-len(rows) // _SAMPLES_TO_TRY)])
    passing = {}
    for other in bundled_for(species_of(expression.genes)):
        if other.name != tried.name and other.coarse is None:  # a refined basis has its coarse one's verdict
            model = _model_of(other)
            columns = match_genes(model.genes, expression.genes)
            records = model(np.where(columns >= 0, values[:, columns], np.nan))
            explained = reasons(records, other) == ""
            if explained.mean() > 0.5:
                passing[other] = other.remainder is not None, np.median(misfit(records)[explained])
    return min(passing, key=passing.__getitem__, default=None)
