"""Self-contained HTML reports of what the command line found."""

from skdeconv.report._analysis import Analysis, Design
from skdeconv.report._findings import best_modules, blank_reasons, key_findings
from skdeconv.report._page import analysis_report, ranking_report, versions

__all__ = [
    "Analysis",
    "Design",
    "analysis_report",
    "best_modules",
    "blank_reasons",
    "key_findings",
    "ranking_report",
    "versions",
]
