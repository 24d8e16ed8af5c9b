"""Run the code in the README, the docs and the examples."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from skdeconv.cli._parser import make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def name(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_the_python_on_a_page_runs(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, name(page), "exec"), namespace)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=name)
def test_an_example_runs_and_prints(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_the_commands_in_the_docs_are_valid():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|bin/)skdeconv (.*)", text, re.MULTILINE)
    assert {make_parser().parse_args(shlex.split(line, comments=True)).command for line in commands} == {
        "run",
        "learn-basis",
        "list-bases",
        "rank-modules",
        "demo",
    }
