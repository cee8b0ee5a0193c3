"""Where ci/sglang_versions.py imports this record from."""

from graphgate.launch.regressions import RegressionRun as RegressionRun
