"""Variants that a tool makes up as it goes."""

import dataclasses

from graphgate.plan import Plan
from graphgate.suite.load import Variant


def with_variant(plan: Plan, variant: Variant) -> Plan:
    """The same suite and questions, with this as the one variant to run."""
    suite = dataclasses.replace(plan.suite, variants=plan.suite.variants | {variant.name: variant})
    return dataclasses.replace(plan, suite=suite, variants={variant.name: variant}, notes=[])
