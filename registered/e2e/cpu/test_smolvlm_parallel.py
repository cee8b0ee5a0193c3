"""SmolVLM on real SGLang on a CPU: one rank, TP2 and DP2 must all read the drawn images."""

import unittest

from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cpu_ci

register_cpu_ci(est_time=480, suite="base-a-test-cpu")


class DrawnImages(VariantMixin):
    suite = "cpu-parallel"

    def test_drawn(self):
        self.assert_eval("drawn")


class TestOneRank(DrawnImages, unittest.TestCase):
    variant = "one-rank"


class TestTP2(DrawnImages, unittest.TestCase):
    variant = "tp2"


class TestDP2(DrawnImages, unittest.TestCase):
    variant = "dp2"


if __name__ == "__main__":
    unittest.main(testRunner=Runner, verbosity=2)
