"""Run the walk-throughs of the manual, and keep the figures that they save.

python benchmarks/draw_walkthroughs.py
"""

import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"

if __name__ == "__main__":
    for page in sorted((DOCS / "walkthroughs").glob("*.md")):
        code = "".join(re.findall(r"(?ms)^```python\n(.*?)^```$", page.read_text(encoding="utf-8")))
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            exec(compile(code, page.name, "exec"), {})
            for figure in Path().glob("*.png"):
                shutil.copy(figure, DOCS / "images")
