from types import SimpleNamespace

import pandas as pd
import pytest

from skdeconv.cli import main
from skdeconv.datasets import make_cohort, make_profiles, make_reference


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A simulated study of three tissues, as files in the working folder."""
    monkeypatch.chdir(tmp_path)
    profiles = make_profiles(["liver", "brain", "lung"], n_genes=400)
    cohort = make_cohort(profiles, n_per_group=15, changed=["brain"], n_changed=20)
    reference, labels = make_reference(profiles, n_per_type=3)
    sheet = pd.DataFrame({"group": cohort.groups, "age": range(30, 60), "batch": list("xy") * 15})
    sheet["age"] = sheet["age"].sample(frac=1, random_state=0).to_numpy()
    cohort.expression.T.rename_axis("gene").to_csv("bulk.csv")
    sheet[::-1].rename_axis("sample").to_csv("samples.csv")
    cohort.fractions.rename_axis("sample").to_csv("measured.csv")
    reference.T.rename_axis("gene").to_csv("sorted.csv")
    labels.rename_axis("sample").to_csv("types.csv")
    profiles.rename_axis("gene").to_csv("signature.csv")
    return SimpleNamespace(cohort=cohort, profiles=profiles, reference=reference, labels=labels, sheet=sheet)


@pytest.fixture
def skdeconv(capsys):
    """Runs a command line, and returns what it printed as an error; nothing if it succeeded."""

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        error = capsys.readouterr().err
        assert status == 0 or (error.count("\n") == 1 and error.startswith("skdeconv: "))
        return error if status else ""

    return run


@pytest.fixture
def result():
    return lambda name, **options: pd.read_csv(f"results/{name}.tsv", sep="\t", **options)
