"""A tiny random MoE on real SGLang on a CPU: EP2 must give the log-probabilities of one rank."""

import unittest

from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cpu_ci

register_cpu_ci(est_time=180, suite="base-a-test-cpu")


class TestOneRank(VariantMixin, unittest.TestCase):
    suite = "cpu-expert-parallel"
    variant = "one-rank"


class TestEP2(VariantMixin, unittest.TestCase):
    suite = "cpu-expert-parallel"
    variant = "ep2"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
