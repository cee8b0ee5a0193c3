"""Serves as the scripted server, by the script in $SCRIPT_OF_TWIN."""

import os
import runpy
import sys

if "cuda" in sys.argv:  # it has no stand-in for any operator
    from graphgate.engine import logs
    from graphgate.errors import Misfit

    sys.exit(logs.line_for(Misfit("flashinfer.rmsnorm", "srt/layers/layernorm.py", "needs_a_gpu")))

os.environ["SCRIPT"] = os.environ.get("SCRIPT_OF_TWIN", "{}")
os.environ.pop("SCRIPTED_GPUS", None)
runpy.run_module("sglang.launch_server", run_name="__main__")
