"""A tiny Qwen3-VL on a CPU must answer as transformers does, on images too."""

import unittest

from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cpu_ci

register_cpu_ci(est_time=120, suite="base-a-test-cpu")


class TestEager(VariantMixin, unittest.TestCase):
    suite = "cpu-qwen3-vl"
    variant = "eager"


class TestBCG(VariantMixin, unittest.TestCase):
    suite = "cpu-qwen3-vl"
    variant = "bcg"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
