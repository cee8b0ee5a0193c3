"""DeepSeek-V4.1-Flash on four GB300s: encoder and decoder bounded replay under a graph."""

import unittest

from graphgate.mixins import AccuracyMixin, Runner
from graphgate.registry import register_cuda_ci

register_cuda_ci(est_time=1980, stage="nightly", runner_config="4-gpu-gb300")


class TestEncoderReplayBCG(AccuracyMixin, unittest.TestCase):
    suite = "deepseek-v41-flash-gb300"
    variant = "encoder-replay-bcg"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
