"""One call for everything, whatever is wrapped around the deconvolver."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skdeconv.deconvolution._deconvolver import QPDeconvolver
from skdeconv.deconvolution._result import Deconvolution
from skdeconv.deconvolution._with_reference import WithReference


def deconvolve(model: Any, X: Any, *, level: float = 0.9) -> Deconvolution:
    """Fractions, their intervals and the diagnostics, from one pass over the samples.

    Parameters
    ----------
    model : estimator
        A fitted :class:`~skdeconv.QPDeconvolver`, or a Pipeline, :class:`~skdeconv.WithReference`, search or
        FrozenEstimator that ends in one.
    X : array, DataFrame or AnnData of shape (n_samples, n_genes)
    level : float, default=0.9
        The share of true fractions that the intervals are meant to hold.

    Returns
    -------
    Deconvolution

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skdeconv import BasisMatrixSelector
    >>> from skdeconv.datasets import make_cohort, make_reference
    >>> model = make_pipeline(BasisMatrixSelector(), QPDeconvolver()).fit(*make_reference())
    >>> found = deconvolve(model, make_cohort().expression)
    >>> bool(found.diagnostics["explained"].all() and (found.lower <= found.fractions).all(axis=None))
    True
    """
    check_is_fitted(model)
    if isinstance(model, QPDeconvolver):
        return model.deconvolve(X, level=level)
    if isinstance(model, Pipeline):
        return deconvolve(model[-1], model[:-1].transform(X) if len(model) > 1 else X, level=level)
    if isinstance(model, FrozenEstimator):
        return deconvolve(model.estimator, X, level=level)
    if isinstance(model, WithReference):
        return deconvolve(model.estimator_, X, level=level)
    if hasattr(model, "best_estimator_"):
        return deconvolve(model.best_estimator_, X, level=level)
    raise TypeError(
        f"deconvolve needs a model that ends in a QPDeconvolver, not in a {type(model).__name__}."
    )
