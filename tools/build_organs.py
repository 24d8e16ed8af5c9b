"""Rebuild the bundled bases that tools/organs.toml describes, each with what it was checked on.

python tools/build_organs.py [--data DATA_FOLDER] [NAME ...]
"""

import argparse
from pathlib import Path

from organ_checks import judged
from organ_recipe import BASES, build
from pooling import save
from public_data import DEFAULT_FOLDER, Data

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of {', '.join(BASES)}")
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    data = Data(options.data)
    for name in options.names or BASES:
        basis = judged(data, build(data, name))
        save(basis)
        print(basis, flush=True)
