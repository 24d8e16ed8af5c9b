import os
import shutil
import subprocess
import sys
from pathlib import Path

import skdeconv


def test_a_fit_needs_nowhere_to_write(tmp_path):
    # Permissions do not bind root, so a file stands wherever a cache folder would go.
    package = tmp_path / "skdeconv"
    shutil.copytree(Path(skdeconv.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    program = """
import skdeconv, pandas
basis = pandas.DataFrame({"B": [9, 1], "T": [1, 9]}, ["a", "b"])
print(skdeconv.__file__, skdeconv.QPDeconvolver(basis, method="linear").fit_transform([[7, 3]]).round(2))
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=os.environ | nowhere)
    assert output.decode().strip() == f"{package / '__init__.py'} [[0.75 0.25]]"
