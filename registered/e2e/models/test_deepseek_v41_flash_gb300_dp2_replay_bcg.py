"""DeepSeek-V4.1-Flash on GB300s: bounded replay under a graph, with DP attention.

The variant takes two GPUs. The baseline that it is compared with takes four.
"""

import unittest

from graphgate.mixins import AccuracyMixin, Runner
from graphgate.registry import register_cuda_ci

register_cuda_ci(est_time=1980, stage="nightly", runner_config="4-gpu-gb300")


class TestDP2ReplayBCG(AccuracyMixin, unittest.TestCase):
    suite = "deepseek-v41-flash-gb300"
    variant = "dp2-replay-bcg"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
