"""Simulated data with known truth, and public series from GEO."""

from skdeconv.datasets._geo import fetch_geo
from skdeconv.datasets._simulate import Cohort, make_cohort, make_profiles, make_reference

__all__ = ["Cohort", "fetch_geo", "make_cohort", "make_profiles", "make_reference"]
