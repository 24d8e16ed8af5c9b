import os
import signal
from pathlib import Path

import pytest

from skdeconv.cli import _analysis

QUICK = "run bulk.csv --fractions measured.csv"


def contents():
    return {path.name: path.read_bytes() for path in Path("results").iterdir()}


def test_results_are_replaced_only_when_asked_and_then_whole(study, skdeconv):
    assert not skdeconv("run bulk.csv --signature signature.csv")
    Path("results/notes.txt").write_text("mine")
    before = contents()
    assert "--overwrite" in skdeconv(QUICK)
    assert contents() == before
    assert not skdeconv(f"{QUICK} --overwrite")
    assert set(before) - set(contents()) == {"basis.tsv", "fit.tsv", "intervals.tsv"}
    assert contents()["notes.txt"] == b"mine"


def test_a_users_file_with_the_name_of_a_result_is_kept(study, skdeconv):
    Path("fractions.tsv").write_text(measured := Path("measured.csv").read_text())
    assert "already holds 'fractions.tsv'" in skdeconv(f"{QUICK} --out .")
    assert "would replace your" in skdeconv("run bulk.csv --fractions fractions.tsv --out . --overwrite")
    assert Path("fractions.tsv").read_text() == measured
    assert not Path("report.html").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch SIGTERM")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_leaves_earlier_results(study, skdeconv, monkeypatch, number):
    assert not skdeconv(QUICK)
    before = contents()
    monkeypatch.setattr(_analysis, "analysis_report", lambda *_: signal.raise_signal(number))
    assert "interrupted" in skdeconv("run bulk.csv --signature signature.csv --overwrite")
    assert contents() == before


def test_a_locked_file_leaves_earlier_results(study, skdeconv, monkeypatch):
    assert not skdeconv(QUICK)
    before, replace = contents(), Path.replace

    def locked(source, target):
        if source == Path("results/results.xlsx"):
            raise PermissionError(13, "In use", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert "results.xlsx: In use" in skdeconv("run bulk.csv --signature signature.csv --overwrite")
    assert contents() == before
