"""Variants that a tool makes up as it goes."""

import dataclasses

from graphgate.preflight import Checked
from graphgate.suite.load import Variant


def with_variant(checked: Checked, variant: Variant) -> Checked:
    """The same suite and questions, with this as the one variant to run."""
    suite = checked.plan.suite
    suite = dataclasses.replace(suite, variants=suite.variants | {variant.name: variant})
    plan = dataclasses.replace(checked.plan, suite=suite, variants={variant.name: variant})
    return dataclasses.replace(checked, plan=plan, notes=[])
