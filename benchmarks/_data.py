"""The public data, and a path to ``tools``, whose scripts rebuild a basis with a study left out."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from public_data import COHORTS, DEFAULT_FOLDER, STUDIES, Data

__all__ = ["COHORTS", "DEFAULT_FOLDER", "STUDIES", "Data"]
