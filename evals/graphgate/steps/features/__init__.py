"""Proof that the features which a variant expects really ran. If not, it tested nothing.

To prove a new key of `expect`, write its `Proof` in a file here, and add it to `PROOFS`.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict

from graphgate.model.files import has_vision
from graphgate.plan.outline import Outline
from graphgate.steps.features import adapter, drafts, graphs, replay, settings, split_servers, tiers
from graphgate.steps.features.proof import Proof, Witness
from graphgate.steps.features.side_pools import EVICTS_FROM
from graphgate.steps.features.tree_core import TREE_CORE
from graphgate.steps.step import UNFINISHED, Context, Judgement, Prerequisite, Step
from graphgate.store import jsonfiles
from graphgate.store.result import Finding, Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant
from graphgate.suite.schema import Expect

# In the order in which they are gathered and reported. `mixed_chunks` and `retraction` are not
# here: they need many requests at once, which the step `without_logprobs` sends and judges.
PROOFS: tuple[Proof[Any], ...] = (
    settings.SETTINGS,
    TREE_CORE,
    EVICTS_FROM,
    graphs.PREFILL_GRAPH,
    graphs.DECODE_GRAPH,
    replay.REPLAYED_TOKENS,
    split_servers.ENCODER,
    split_servers.KV_TRANSFER,
    adapter.ADAPTER,
    tiers.STORE_HITS,
    tiers.HOST_HITS,
    tiers.EVICTION,
    drafts.DRAFT_ACCEPTANCE,
)


class AllEvidence(BaseModel):
    """The fields of every proof's evidence, side by side."""

    model_config = ConfigDict(extra="allow")


class FeatureState(BaseModel):
    """This step's key of state.json."""

    evidence: AllEvidence | None = None


class Features(Step):
    """Gathers and judges the proof of each key that a variant has under `expect`."""

    name = "features"
    section = "features"
    supporting = True

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        has_flags = variant.args or plan.suite.variants[plan.suite.baseline].args
        # Someone else's server was not launched with the variant's flags, so those need proof.
        if _expected(variant.expect) or (plan.base_url and has_flags):
            return [self.name]
        return []

    def prerequisites(self) -> list[Prerequisite]:
        return [Prerequisite(proof.key, proof.in_metrics, proof.role) for proof in PROOFS]

    def ends_variant(self, fast: bool) -> set[Verdict]:
        if fast:
            return {"error"}
        return set()

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        config = context.plan.model_config
        takes_images = server.info.sees_images or not config or has_vision(config)
        witness = Witness(server, context.variant.expect, takes_images)

        suite = context.plan.suite
        flags = suite.variants[suite.baseline].args | context.variant.args
        gathered = settings.gather_served_flags(server, flags).model_dump()
        for proof in _expected(witness.expect):
            evidence = await server.guard(proof.gather(witness))
            gathered |= evidence.model_dump()
        context.folder.write(FeatureState(evidence=AllEvidence(**gathered)))

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        stored = folder.read(FeatureState).evidence
        if not stored:
            return {self.name: Judgement([UNFINISHED])}
        served = jsonfiles.part(settings.ServedFlags, stored, folder.state_file)
        findings = settings.judge_served_flags(served, folder)
        for proof in _expected(folder.variant.expect):
            evidence = jsonfiles.part(proof.evidence, stored, folder.state_file)
            outcome = proof.judge(evidence, folder)
            if isinstance(outcome, Finding):
                findings[proof.key] = outcome
            else:
                findings |= outcome
        return {name: Judgement([finding]) for name, finding in findings.items()}


def _expected(expect: Expect) -> list[Proof[Any]]:
    return [proof for proof in PROOFS if proof.is_expected(expect)]
