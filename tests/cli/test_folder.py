import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from skdeconv.cli import _output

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
    assert set(before) - set(contents()) == {"basis.h5ad", "basis.tsv", "fit.tsv", "intervals.tsv"}
    assert contents()["notes.txt"] == b"mine"


def test_a_users_file_with_the_name_of_a_result_is_kept(study, skdeconv):
    Path("fractions.tsv").write_text(measured := Path("measured.csv").read_text())
    assert "would replace your 'fractions.tsv'" in skdeconv(f"{QUICK} --out . --overwrite")
    assert "would replace your" in skdeconv("run bulk.csv --fractions fractions.tsv --out . --overwrite")
    assert Path("fractions.tsv").read_text() == measured
    assert not Path("report.html").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch SIGTERM")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_leaves_earlier_results(study, skdeconv, monkeypatch, number, request):
    # A shell starts background jobs with SIGINT ignored, and the tests may be one.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    assert not skdeconv(QUICK)
    before = contents()
    monkeypatch.setattr(_output, "analysis_report", lambda *_: signal.raise_signal(number))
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


@pytest.mark.parametrize("name", ["genes.tsv", "report.html", "run.json"])
def test_a_file_that_no_run_recorded_is_refused_before_anything_is_read(study, skdeconv, name):
    Path("results").mkdir()
    Path("results", name).write_text('{"files": ["genes.tsv"], "versions": {"other": "1"}}')
    before = contents()
    assert f"would replace your {name!r}" in skdeconv("run absent.csv --samples samples.csv --overwrite")
    assert contents() == before


def test_a_file_beside_an_earlier_run_matters_only_if_its_name_is_needed(study, skdeconv):
    assert not skdeconv(QUICK)
    Path("results/genes.tsv").write_text("mine")
    assert not skdeconv(f"{QUICK} --overwrite")
    assert "would replace your 'genes.tsv'" in skdeconv(f"{QUICK} --samples samples.csv --overwrite")
    assert contents()["genes.tsv"] == b"mine"


def test_a_result_that_was_edited_is_kept_beside_the_new_one(study, skdeconv):
    assert not skdeconv(QUICK)
    fresh = contents()["fractions.tsv"]
    for notes in ("first", "second"):
        Path("results/fractions.tsv").write_text(notes)
        assert not skdeconv(f"{QUICK} --overwrite")
    found = {name: content for name, content in contents().items() if name.startswith("fractions")}
    assert found == {
        "fractions.tsv": fresh,
        "fractions.edited-1.tsv": b"first",
        "fractions.edited-2.tsv": b"second",
    }


def test_a_note_in_the_record_is_kept(study, skdeconv):
    assert not skdeconv(QUICK)
    Path("results/run.json").write_text(json.dumps(json.loads(contents()["run.json"]) | {"note": "mine"}))
    assert not skdeconv(f"{QUICK} --overwrite")
    assert [name for name in contents() if "edited" in name] == ["run.edited-1.json"]


def test_a_folder_of_version_1_is_replaced_and_a_newer_one_is_not(study, skdeconv):
    Path("results").mkdir()
    record = {"options": {}, "versions": {"skdeconv": "0.1.0"}, "files": ["genes.tsv", "../bulk.csv"]}
    Path("results/genes.tsv").write_text("old")
    Path("results/run.json").write_text(json.dumps(record | {"format": 99}))
    assert "format that this version does not know" in skdeconv(f"{QUICK} --overwrite")
    Path("results/run.json").write_text(json.dumps(record))
    assert not skdeconv(f"{QUICK} --overwrite")
    assert "genes.tsv" not in contents()
    assert contents()["genes.edited-1.tsv"] == b"old"  # with no checksum, it may have been edited
    assert json.loads(contents()["run.edited-1.json"]) == record
    assert Path("bulk.csv").exists()


KILLED = """
import os, pathlib, sys
from skdeconv.cli import main
replace = pathlib.Path.replace
def die_at_the_report(source, target):
    return os._exit(9) if target == pathlib.Path("results/report.html") else replace(source, target)
pathlib.Path.replace = die_at_the_report
main(sys.argv[1:])
"""


def test_after_a_kill_in_mid_swap_the_next_run_brings_back_the_earlier_results(study, skdeconv):
    assert not skdeconv(QUICK)
    before = contents()
    line = "run bulk.csv --signature signature.csv --overwrite"
    assert subprocess.run([sys.executable, "-c", KILLED, *line.split()], capture_output=True).returncode == 9
    assert not Path("results/run.json").exists()
    assert "--overwrite" in skdeconv(QUICK)
    assert contents() == before


def test_only_the_hidden_folders_of_dead_runs_are_cleared(study, skdeconv):
    for name, file in {"dead": "genes.tsv", "alive": "genes.tsv", "thesis": "chapter.txt"}.items():
        Path(f"results/.incomplete-{name}").mkdir(parents=True)
        Path(f"results/.incomplete-{name}", file).write_text("half")
    with FileLock("results/.incomplete-alive/lock"):
        assert not skdeconv(QUICK)
    assert {path.name for path in Path("results").glob(".*")} == {".incomplete-alive", ".incomplete-thesis"}


@pytest.mark.parametrize("name", ["results.xlsx", "results.h5ad"])
def test_a_full_disk_is_one_plain_message(study, skdeconv, monkeypatch, name):
    assert not skdeconv(QUICK)
    before, write = contents(), Path.write_bytes

    def full(path, content):
        if path.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    assert "the disk is full" in skdeconv(f"{QUICK} --overwrite")
    assert contents() == before
    shutil.rmtree("results")
    assert "the disk is full" in skdeconv(QUICK)
    assert not Path("results").exists()
