"""A tiny DeepSeek-V4.1 on a CPU: under a breakable graph it must answer as it does eagerly.

The model knows no answers, so the class launches the baseline `eager` first, to compare with.
"""

import unittest

from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cpu_ci

register_cpu_ci(est_time=360, suite="base-a-test-cpu")


class TestBCG(VariantMixin, unittest.TestCase):
    suite = "cpu-deepseek-v41"
    variant = "bcg"

    def test_likelihoods(self):
        self.assert_eval("quick")


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
