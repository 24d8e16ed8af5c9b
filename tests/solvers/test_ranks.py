import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdeconv._solvers.ranks import count_below

numbers = st.lists(st.integers(0, 12), max_size=40).map(lambda values: np.array(values, dtype=float))


@settings(deadline=None, derandomize=True)
@given(numbers, numbers)
def test_counts_equal_those_of_searchsorted(pool, values):
    ordered = np.sort(pool)
    for or_equal, side in [(False, "left"), (True, "right")]:
        assert count_below(ordered, values, or_equal).tolist() == ordered.searchsorted(values, side).tolist()
