import subprocess
import sys

import skdeconv


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "skdeconv", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return run.stdout, {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_imports_no_numerical_library():
    printed, imported = imports_of("--help")
    assert "rank-modules" in printed
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "matplotlib"}


def test_a_default_run_waits_for_no_compiler(study):
    printed, imported = imports_of(
        "run", "bulk.csv", "--signature", "signature.csv", "--samples", "samples.csv"
    )
    assert "report.html" in printed
    assert "sklearn" in imported
    assert not imported & {"numba", "sklearn.feature_selection"}


def test_every_name_of_the_package_loads():
    assert {"io", "basis", "deconvolution", "QPDeconvolver"} <= set(dir(skdeconv))
    for name in skdeconv.__all__:
        assert getattr(skdeconv, name).__name__.endswith(name)
