"""The default test of genes without each of its corrections in turn."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import patients
from _cohorts import Design, Study, simulate
from _data import Data
from discovery import tally

from skdeconv.differential import _estimator
from skdeconv.differential.model import _changes, _mixture, _placement, _responses, _test

# Each correction, and the settings that take it out.
WITHOUT: dict[str, tuple[Any, dict[str, Any]]] = {
    "nothing": (_changes, {"_LEAK": _changes._LEAK}),
    "correcting the fractions": (
        _mixture.Mixture,
        {"amounts": lambda self, _, given: self.rough_amounts(given)},
    ),
    "each gene's own profile": (_mixture, {"_PROFILE_DOUBT": 0.01}),
    "trends in length and GC content": (
        _estimator,
        {"gene_traits": lambda genes: np.full((len(genes), 2), np.nan)},
    ),
    "doubt of those trends": (_changes, {"_TREND_LEAK": 0.0}),
    "centring on each source's genes": (_changes, {"_CENTRING": 1e9}),
    "a small group's own noise": (_changes, {"_welch_factor": lambda *_: 1}),
    "composition that leaks": (_changes, {"_LEAK": 0.0}),
    "slopes along the fractions": (_placement, {"_SHOWN": 0.0}),
    "flattening those slopes": (_placement, {"_SHOWN": 1.0}),
    "distrust of uneven responses": (_responses, {"_unpredicted": lambda *_: 0.0}),
    "learning the types' weights": (_placement, {"_EM_STEPS": 0}),
    "a type's part in a broad change": (_placement, {"_TELLING": 1e-3}),
    "the least level in a type": (_placement, {"_LEAST_LEVEL": 0.0}),
    "the unknown cell": (_responses, {"_UNKNOWN_CELL": 1e9}),
    "a source with a wrong profile": (_responses, {"_STRAY": 1e9}),
    "each gene's own chance of error": (_test, {"_local_fdr": np.zeros_like}),
}


def quiet_studies(data: Data) -> Iterator[tuple[str, Study]]:
    """Real blood in which no white cell changed. The added cells and the RNA's quality are simulated."""
    for (platform, _), study in patients.added_cells(data, repeats=2):
        if platform == "RNA-seq":
            yield "added cells", study
    covid, rng = patients.covid_study(data), np.random.default_rng(1000)
    healthy = covid.X[covid.y == "control"]
    is_case = rng.permutation(len(healthy)) % 2 == 1
    lengths = data.table("genes/human.tsv.gz").groupby("symbol").length.first().reindex(healthy.columns)
    roughly = (lengths / lengths.median()).fillna(1).to_numpy() * rng.lognormal(0, 0.5, len(lengths))
    yield "RNA quality", patients.blood_study(healthy * roughly ** (-0.3 * is_case[:, None]), is_case)
    sheet = data.table("patients/meal/samples.tsv").query("time == 'Fast' and day != 'D3'")
    fasts = patients.blood_study(data.expression("patients/meal").loc[sheet.index], sheet.day == "D2")
    yield "two fasts", replace(fasts, extras={"subjects": sheet.subject})
    cohort = data.cohort("sdy420")[0]
    for seed, n_controls in product(range(1000, 1005), (3, 55)):
        some = cohort.sample(n_controls + 3, random_state=seed)
        yield "three random cases", patients.blood_study(some, np.arange(len(some)) >= n_controls)


def rows(data: Data | None = None) -> pd.DataFrame:
    """Confirmed or true calls over all calls, and false calls where there is nothing to find."""
    data = data or Data()
    basis, reference = patients.without_linsley(data), data.reference("linsley")
    real = {
        "Linsley": list(patients.linsley(data, basis)),
        "Pankla": list(patients.pankla(data, basis)),
        "Liu": list(patients.in_own_shares(data, "liu", basis)),
    }
    covid = patients.covid_study(data)
    uneven = Design(response_spread=0.6, changed=("Monocyte",), share_up=1)
    designs = Design(), Design(sizes=(10, 10)), Design(sizes=(100, 100)), Design(error=0.4), uneven
    simulated = [simulate(*reference, design, 1000) for design in designs]
    quiet, shifted, table = list(quiet_studies(data)), list(patients.other_shares(data, basis)), {}
    for part, (owner, settings) in WITHOUT.items():
        with mock.patch.multiple(owner, **settings):
            row: dict[str, Any] = {}
            for name, studies in real.items():
                counts = (
                    patients.count_confirmed(patients.signs(s, "default", basis), t) for s, t in studies
                )
                row[name] = "{confirmed} / {calls}".format(**pd.concat(counts).sum())
            row["not expressed"] = patients.count_impossible(
                patients.signs(covid, "default", basis), *reference
            )
            true, false = np.sum([tally(study, "default") for study in simulated], axis=0)
            row["simulated, no basis"] = f"{true} / {true + false}"
            for name, study in quiet:
                row[name] = row.get(name, 0) + np.count_nonzero(patients.signs(study, "default"))
            row["other shares"] = sum(np.count_nonzero(patients.signs(s, "default", basis)) for s in shifted)
        table[part] = row
    return pd.DataFrame(table).T
