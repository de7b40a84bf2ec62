"""A gate for CI: fails unless Android 11 would delegate each model in one piece that holds 95% of its MACs.

usage: gate_models.py MODEL.tflite...
"""

import sys

import nnshim

failed = False
for path in sys.argv[1:]:
    report = nnshim.check(path, android=11)
    android = report.target
    if len(android.partitions) == 1 and android.macs_delegated >= 0.95 * report.macs:
        print(f"ok: {path}")
    else:
        print(report, end="\n\n")
        failed = True
sys.exit(failed)
