"""Serves as the scripted server, by the script in $SCRIPT_OF_TWIN."""

import os
import runpy

os.environ["SCRIPT"] = os.environ.get("SCRIPT_OF_TWIN", "{}")
os.environ.pop("SCRIPTED_GPUS", None)
runpy.run_module("sglang.launch_server", run_name="__main__")
