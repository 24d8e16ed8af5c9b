import os
from importlib.util import find_spec

import matplotlib
import pytest
from _data import Data
from containers import CONTAINERS
from hypothesis import settings

matplotlib.use("agg")  # otherwise whichever plot is drawn first settles the back end
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Examples cannot skip themselves where the gsea extra is not installed."""
    for item in items:
        if item.name.endswith(("preranked_gsea", "[docs/downstream.md]")):
            item.add_marker(pytest.mark.skipif(not find_spec("gseapy"), reason="needs gseapy"))


@pytest.fixture(scope="session")
def shared():
    """Real public data, kept beside the checkout."""
    data = Data()
    if not data.path.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real data in ../shared/data")
    return data


@pytest.fixture(params=CONTAINERS)
def contain(request, tmp_path_factory):
    """Puts a DataFrame into each kind of container in turn."""
    return lambda frame: CONTAINERS[request.param](frame, tmp_path_factory.mktemp("container"))
