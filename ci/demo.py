"""`make demo`: the GB300 suite on its twin, on the release that has the bug and on today's."""

import sys

from graphgate.engine import releases
from graphgate.plan.request import stamped_folder
from sglang_versions import REHEARSAL, live_faults

if __name__ == "__main__":
    faults = []
    for version in ("0.5.22", releases.LEAD):
        faults += live_faults(REHEARSAL, version, stamped_folder(f"demo-{version}"))
    if faults:
        sys.exit("The demo did not go as it should: " + "; ".join(faults))
    print(f"\nAs it should be: 0.5.22 fails, on images alone, and {releases.LEAD} passes.")
