"""Judge fitted samples, and put the verdict into a table and into words."""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd

from skdeconv._expression import Expression, listing, match_genes
from skdeconv.basis import Basis, load_basis
from skdeconv.basis._bundled import bundled_names
from skdeconv.basis._evidence import N_BETRAYING
from skdeconv.basis._mixture import FIGURES, Mixture, make_mixture
from skdeconv.basis._verdict import is_explained, missing_types
from skdeconv.exceptions import MissingTypeWarning, Remedy, UnexplainedWarning

_LEAST_COUNTED = 0.1  # share of the RNA; sorted platelets and red cells seem to hold some percent of others
_SAMPLES_TO_TRY = 10  # against the other bundled bases


class Diagnosis:
    """The verdict on the ``fits`` that ``mixture`` gave for some samples.

    With ``partly``, a sample is expected to hold other cells too.

    Attributes
    ----------
    explained : ndarray of shape (n_samples,)
    """

    def __init__(
        self, fits: np.ndarray, expression: Expression, basis: Basis, mixture: Mixture, partly: bool
    ) -> None:
        self.fits, self.expression = fits, expression
        self.basis, self.mixture, self.partly = basis, mixture, partly
        counted = fits["shares"][:, mixture.counted].sum(axis=1)
        self.explained = is_explained(fits, basis, partly) & (counted > _LEAST_COUNTED)

    @cached_property
    def missing(self) -> pd.DataFrame:
        genes = self.basis.profiles.index[self.mixture.read]
        return missing_types(self.fits, genes).set_axis(self.expression.index)

    def table(self) -> pd.DataFrame:
        """The table of `QPDeconvolver.diagnose`."""
        figures = {"explained": self.explained} | {name: self.fits[name] for name in FIGURES}
        figures["residual"] = self.fits["residual"] / np.log(2)
        figures["missing"] = self.missing["type"].to_numpy()
        figures["betrayed by"] = self.missing["genes"].to_numpy()
        for k in np.flatnonzero(self.mixture.counted):
            n_markers = self.mixture.n_markers[k] or np.nan
            figures[f"coverage {self.basis.profiles.columns[k]}"] = self.fits["markers"][:, k] / n_markers
        return pd.DataFrame(figures, self.expression.index)

    def warn(self, blanked: bool) -> None:
        """Name the doubtful samples. ``blanked`` says whether the unexplained ones get NaN."""
        if not self.partly:
            self._warn_of_missing_type()
        if not self.explained.all():
            self._warn_of_unexplained(blanked)

    def _warn_of_missing_type(self) -> None:
        missing = self.missing[self.explained & (self.missing["type"] != "").to_numpy()]
        if missing.empty:
            return
        name = missing["type"].mode()[0]
        worst = missing[missing["type"] == name]
        betraying = worst["genes"].str.split(", ").explode().value_counts().index
        likeness = "" if name == "unknown" else f", which looks like {name}"
        cause = (
            f"The samples {listing(worst.index)} hold much of a cell type that the basis lacks{likeness}: "
            f"none of its types accounts for their {listing(betraying[:N_BETRAYING], N_BETRAYING)}. Its RNA "
            "is counted as that of the most similar types, whose fractions are then too high. Add the type "
            "to the reference."
        )
        warnings.warn(MissingTypeWarning(cause), stacklevel=5)

    def _warn_of_unexplained(self, blanked: bool) -> None:
        samples = self.expression.index[~self.explained]
        cause = (
            f"The basis does not explain the samples {listing(samples)}, so their fractions "
            f"{'are NaN' if blanked else 'are not to be trusted'}. They may be another tissue, failed, or "
            "labelled with other gene ids."
        )
        remedies = [Remedy("diagnose(X) gives the figures.")]
        if blanked:
            remedies.append(Remedy("{} keeps the fractions regardless.", "on_unexplained", "warn"))
        other = self._bundled_basis_that_fits()
        if other is not None:
            advice = (
                f"They pass as samples for the bundled basis of {other.description}: if they are, use {{}}."
            )
            remedies.insert(0, Remedy(advice, "basis", other.name))
        warnings.warn(UnexplainedWarning(cause, *remedies), stacklevel=5)

    def _bundled_basis_that_fits(self) -> Basis | None:
        """Of the other bundled bases, the first that explains most of some unexplained samples."""
        if self.basis.name not in bundled_names() or self.expression.genes is None:
            return None
        values = self.expression.dense_rows(np.flatnonzero(~self.explained)[:_SAMPLES_TO_TRY])
        for other in (load_basis(name) for name in bundled_names() if name != self.basis.name):
            mixture = make_mixture(other)
            columns = match_genes(other.profiles.index, self.expression.genes)[mixture.read]
            fits = mixture.fit(np.where(columns >= 0, values[:, columns], np.nan))
            if is_explained(fits, other, partly=False).mean() > 0.5:
                return other
        return None
