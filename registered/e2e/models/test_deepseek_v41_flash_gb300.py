"""DeepSeek-V4.1-Flash on four GB300s: TP, DP attention, and bounded replay under a graph."""

import unittest

from graphgate.mixins import AccuracyMixin, Runner
from graphgate.registry import register_cuda_ci

register_cuda_ci(est_time=2940, stage="base-c", runner_config="4-gpu-gb300")


class TestTP4EP4(AccuracyMixin, unittest.TestCase):
    suite = "deepseek-v41-flash-gb300"
    variant = "tp4-ep4"


class TestDP4EP4(AccuracyMixin, unittest.TestCase):
    suite = "deepseek-v41-flash-gb300"
    variant = "dp4-ep4"


class TestReplayBCG(AccuracyMixin, unittest.TestCase):
    suite = "deepseek-v41-flash-gb300"
    variant = "replay-bcg"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
