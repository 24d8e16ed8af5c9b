"""What an estimator remembers of the genes that it was fitted on."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skdeconv._expression._genes import match_genes
from skdeconv._expression._matrix import Expression
from skdeconv._expression._names import as_names, listing
from skdeconv.exceptions import GeneError, Remedy

_GENES_IN_ROWS = 0.2  # share of the wanted genes among the row names that shows a transposed table


class ExpressionMixin:
    """Tags of an estimator that reads expression: non-negative, perhaps sparse, NaN for not measured."""

    # With metadata routing on, Pipeline.score hands on sample_weight=None and fails unless its last step
    # knows the name. None as the request still refuses real weights.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.positive_only = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def remember_genes(estimator: Any, expression: Expression) -> None:
    """Set ``n_features_in_`` and, where genes have names, ``feature_names_in_``."""
    estimator.n_features_in_ = expression.shape[1]
    if expression.genes is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = expression.genes.to_numpy(dtype=object)


def fitted_columns(estimator: Any, expression: Expression) -> np.ndarray:
    """Where each gene seen in ``fit`` is in ``expression``, or -1; by position if either lacks names."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if fitted is None or expression.genes is None:
        if expression.shape[1] != estimator.n_features_in_:
            raise GeneError(
                f"X has {expression.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{estimator.n_features_in_} features as input.",
                Remedy("To match genes by name, pass a DataFrame or AnnData both here and to fit."),
            )
        return np.arange(expression.shape[1])
    columns = match_genes(fitted, expression.genes)
    if (columns < 0).all():
        raise no_shared_genes(fitted, expression)
    return columns


def no_shared_genes(wanted: Any, expression: Expression) -> GeneError:
    """The error for an expression matrix that has none, or hardly any, of the wanted genes."""
    if (match_genes(wanted, as_names(expression.index).unique()) >= 0).mean() > _GENES_IN_ROWS:
        cause = "The samples are named like genes, so genes and samples have changed places."
        return GeneError(cause, Remedy("Expression must be samples x genes. Transpose it with .T."))
    genes = "only numbered" if expression.genes is None else f"named {listing(expression.genes, 3)}"
    return GeneError(
        f"The genes needed are named {listing(wanted, 3)}, but those of the samples are {genes}. Use one "
        "kind of gene id for both.",
        Remedy("skdeconv.preprocessing.collapse_probes renames probes and ids."),
    )
