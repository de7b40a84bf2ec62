"""The support report: does nnshim run a model, and would Android's NNAPI take it?"""

from nnshim.report.judge import check
from nnshim.report.result import Android, Departure, Finding, Operator, Report, Verification

__all__ = ["Android", "Departure", "Finding", "Operator", "Report", "Verification", "check"]
