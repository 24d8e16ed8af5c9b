import subprocess
import sys

import skdeconv


def test_help_imports_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "skdeconv", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "rank-modules" in run.stdout
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "matplotlib"}


def test_every_name_of_the_package_loads():
    assert {"io", "basis", "deconvolution", "QPDeconvolver"} <= set(dir(skdeconv))
    for name in skdeconv.__all__:
        assert getattr(skdeconv, name).__name__.endswith(name)
