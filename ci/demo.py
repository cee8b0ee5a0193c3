"""`make demo`: one suite, on the SGLang release that has the bug and on the one that fixed it."""

import sys

from graphgate.plan.request import stamped_folder
from sglang_versions import TWIN, twin_faults

if __name__ == "__main__":
    faults = []
    for version in ("0.5.22", "0.5.23"):
        print(f"\n$ graphgate run {TWIN} --engine sglang=={version}", flush=True)
        faults += twin_faults(version, stamped_folder(f"demo-{version}"))
    if faults:
        sys.exit("The demo did not go as it should: " + "; ".join(faults))
    print("\nAs it should be: the suite fails on 0.5.22, on images alone, and passes on 0.5.23.")
