"""Find the bundled basis that suits samples which their own does not explain."""

import numpy as np

from skdeconv._expression import Expression, match_genes
from skdeconv.basis import Basis, bundled_names, load_basis
from skdeconv.deconvolution._diagnosis import reasons
from skdeconv.deconvolution._model import Model

_SAMPLES_TO_TRY = 10


def best_bundled_basis(expression: Expression, rows: np.ndarray, tried: Basis) -> Basis | None:
    """Of the other bundled bases, the first that explains most of some of these ``rows``."""
    if tried.name not in bundled_names() or expression.genes is None:
        return None
    values = expression.dense_rows(rows[:_SAMPLES_TO_TRY])
    for other in (load_basis(name) for name in bundled_names() if name != tried.name):
        model = Model(other)
        columns = match_genes(model.genes, expression.genes)
        records = model(np.where(columns >= 0, values[:, columns], np.nan))
        if (reasons(records, other) == "").mean() > 0.5:
            return other
    return None
