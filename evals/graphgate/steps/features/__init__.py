"""Proof that the features which a variant expects really ran. If not, it tested nothing."""

from graphgate.model.files import has_vision
from graphgate.plan import Plan
from graphgate.steps.features import ask, judge
from graphgate.steps.features.ask import FeatureState
from graphgate.steps.step import UNFINISHED, Context, Judgement, Step
from graphgate.store.result import Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

_PROVED_ELSEWHERE = {"mixed_chunks", "retraction"}  # on the requests without log-probabilities


class Features(Step):
    name, section, supporting = "features", "features", True

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        """Someone else's server was not launched with the variant's flags, so those need proof."""
        has_flags = variant.args or plan.suite.variants[plan.suite.baseline].args
        expected = variant.expect.model_dump(exclude_defaults=True).keys()
        needs_proof = expected - _PROVED_ELSEWHERE or (plan.base_url and has_flags)
        return [self.name] if needs_proof else []

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"error"} if fast else set()

    async def ask(self, names: list[str], context: Context) -> None:
        server, variant, suite = await context.server(), context.variant, context.plan.suite
        flags = suite.variants[suite.baseline].args | variant.args
        config = context.plan.model_config
        with_images = server.info.sees_images or not config or has_vision(config)
        evidence = await server.guard(ask.gather(server, variant.expect, flags, with_images))
        context.folder.write(FeatureState(evidence=evidence))

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        evidence = own.read(FeatureState).evidence
        if not evidence:
            return {self.name: Judgement([UNFINISHED])}
        findings = judge.served_flags(own, evidence) | judge.expected(own, evidence)
        return {name: Judgement([one]) for name, one in findings.items()}
