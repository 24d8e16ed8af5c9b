"""The real cohorts, and some tissues, under simulated faults of other platforms.

python benchmarks/platforms.py [DATA_FOLDER]
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from _data import data_from_arguments, show
from accuracy import by_cohort, load_cohorts
from build_blood import blood_without
from trust import n_passed, other_samples

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, load_basis
from skdeconv.exceptions import DataWarning, GeneError

TISSUES = ["cells of solid tissue", "rat liver, brain and lung"]


def typical(X: pd.DataFrame) -> float:
    """The level of the median expressed gene."""
    return X.mean().nlargest(10_000).median()


def offsets(X: pd.DataFrame, rng: np.random.Generator, spread: float) -> pd.DataFrame:
    """Each gene times its own factor, whose log2 has the standard deviation ``spread``."""
    return X * 2 ** rng.normal(0, spread, X.shape[1])


def background(X: pd.DataFrame, rng: np.random.Generator, height: float, spread: float) -> pd.DataFrame:
    noise = pd.DataFrame(rng.lognormal(0, 0.12, X.shape), X.index, X.columns)
    return X + height * typical(X) * offsets(noise, rng, spread)


def bad_probes(X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """20% of the probes are dead, and 15% also bind half of some expressed gene."""
    luck, others = rng.random(X.shape[1]), rng.choice(X.mean().nlargest(12_000).index, X.shape[1])
    return background(X * (luck > 0.2) + X[others].to_numpy() * 0.5 * (luck > 0.85), rng, 0.1, 0.4)


def counts(X: pd.DataFrame, rng: np.random.Generator, reads: float) -> pd.DataFrame:
    return pd.DataFrame(rng.poisson(X * reads / typical(X)), X.index, X.columns)


def stabilised(X: pd.DataFrame, rng: np.random.Generator, dispersion: float = 0.15) -> pd.DataFrame:
    """Two to the power of the negative binomial's variance-stabilising transform."""
    scaled = dispersion * counts(X, rng, 100)
    return (np.sqrt(scaled) + np.sqrt(1 + scaled)) ** 2 / (4 * dispersion)


FAULTS: dict[str, Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]] = {
    "none": lambda X, rng: X,
    "power 0.8": lambda X, rng: X**0.8,
    "power 0.5": lambda X, rng: X**0.5,
    "high background": lambda X, rng: background(X, rng, 1, 0.35),
    "uneven background": lambda X, rng: background(X, rng, 0.5, 1.5),
    "bad probes": bad_probes,
    "gene offsets": lambda X, rng: offsets(X, rng, 1.5),
    "top 8,000 genes": lambda X, rng: X[X.mean().nlargest(8000).index],
    "top 4,000 genes": lambda X, rng: X[X.mean().nlargest(4000).index],
    "a quarter of the genes": lambda X, rng: X.sample(frac=0.25, axis=1, random_state=rng),
    "variance-stabilised": stabilised,
    "shallow 3' counts": lambda X, rng: counts(offsets(X, rng, 1.2), rng, 5),
    "compressed array": lambda X, rng: background(offsets(X, rng, 0.9), rng, 0.15, 1.3) ** 0.7,
    "all array faults": lambda X, rng: (
        background(bad_probes(offsets(X, rng, 1.2), rng), rng, 0.3, 1.2) ** 0.6
    ),
}


def distort(X: pd.DataFrame, fault: str) -> pd.DataFrame:
    return FAULTS[fault](X, np.random.default_rng(0))


def estimate(basis: Basis, X: pd.DataFrame) -> pd.DataFrame:
    try:
        return QPDeconvolver(basis).fit_transform(X)
    except GeneError:  # too few markers are left
        return pd.DataFrame(np.nan, X.index, basis.types)


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    data = data_from_arguments(__doc__)
    cohorts, others = load_cohorts(data), other_samples(data)
    rows = {}
    for fault in FAULTS:
        bloods = {name: distort(X, fault) for name, (X, _) in cohorts.items()}
        tissues = [distort(others[name], fault) for name in TISSUES]
        found = {name: estimate(blood_without(data, name), X) for name, X in bloods.items()}
        rows[fault] = by_cohort(found, cohorts).mean().to_dict() | {
            "blood passed": sum(table.notna().all(axis=1).sum() for table in found.values()),
            "tissue passed": sum(n_passed(load_basis("blood"), X) for X in tissues),
        }
    title = f"{sum(map(len, bloods.values()))} samples of blood and {sum(map(len, tissues))} of tissue"
    show(title, pd.DataFrame.from_dict(rows, orient="index"))


if __name__ == "__main__":
    main()
