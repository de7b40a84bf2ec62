"""The support report: does nnshim run a model, and would Android's NNAPI take it?"""

from nnshim.findings import Finding, Operator
from nnshim.report.judge import check
from nnshim.report.result import Android, Mismatch, Report, Verification

__all__ = ["Android", "Finding", "Mismatch", "Operator", "Report", "Verification", "check"]
