"""Reads the suites that come with graphgate."""

import functools
from dataclasses import replace

from graphgate.common import project
from graphgate.suite.load import Suite, read_suite

ANY_TWIN = "cpu-twin"  # the suite for a twin that has none of its own


@functools.cache
def shipped_suite(name: str) -> Suite:
    """Read a suite of graphgate's, even if the user's project has one of that name.

    Its variants are in order of preference: the baseline, the usual ones, then the optional ones.
    """
    suite, _ = read_suite(project.named_suites([project.SHIPPED])[name])
    variants = sorted(
        suite.variants.values(),
        key=lambda variant: (variant.name != suite.baseline, variant.optional),
    )
    return replace(suite, variants={variant.name: variant for variant in variants})
