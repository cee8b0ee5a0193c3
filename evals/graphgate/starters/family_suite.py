"""Writes a suite that extends the shipped GPU suite of a model's family, with only what differs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from graphgate import starters
from graphgate.common import project
from graphgate.engine.settings import Settings, canonical
from graphgate.model import traits as model_traits
from graphgate.model.traits import Traits
from graphgate.starters.subject import Subject, SuiteText
from graphgate.suite import document
from graphgate.suite.load import Suite, load_suite
from graphgate.suite.schema import EvalSpec, Layer
from graphgate.suite.values import ArgValue
from graphgate.twins.twin import Twin

_RANK_FLAGS = ("tp-size", "ep-size", "attn-dp-size")
_BENCHMARKS_WITH_IMAGES = ("mmmu_pro", "ocrbench", "drawn")
_LIKELIHOODS_OF_TEXT = {"benchmark": "mmlu_pro", "examples": 2000}


def shipped_for(model_type: str) -> Suite | None:
    """Find the shipped suite of a real model of this type.

    Its model's twin is named for that type, so the Hub need not be asked.
    """
    for file in project.named_suites([project.SHIPPED]).values():
        model = str(document.read(file).data.get("model"))
        if not Twin.named(model) and Twin.standing_for(model) == Twin.of_type(model_type):
            return load_suite(file)
    return None


def write(subject: Subject, shipped: Suite) -> SuiteText:
    """Write the suite that extends `shipped`."""
    shipped_ranks = max(Settings(variant.args).ranks for variant in shipped.variants.values())
    fit = _Fit(
        subject=subject,
        shipped_ranks=shipped_ranks,
        ranks=_ranks(subject.traits, subject.machine.gpus or shipped_ranks),
        has_draft=model_traits.has_draft(subject.source),
        is_same_checkpoint=subject.model == shipped.spec.model,
    )
    variants: dict[str, dict[str, Any] | None] = {}
    for name, variant in shipped.variants.items():
        changes = fit.layer(shipped.spec.variants[name])
        if fit.ranks == 1 and Settings(variant.args).attention_dp > 1:
            variants[name] = None
        elif changes:
            variants[name] = changes
    evals = {}
    for name, spec in shipped.spec.evals.items():
        eval_changes = fit.eval(name, spec)
        if eval_changes != {}:
            evals[name] = eval_changes
    text = starters.render(
        "family_suite",
        subject=subject,
        machine=subject.machine,
        shipped=shipped.path.stem,
        fit=fit,
        server=_lines(fit.layer(shipped.spec.server)),
        variants=_lines(variants),
        evals=_lines(evals),
    )
    return SuiteText(text, fit.ranks, _cautions(fit, shipped))


def _ranks(traits: Traits, gpus: int) -> int:
    """Return the most ranks, as a power of two, among which the heads and the experts divide."""
    parts = math.gcd(traits.heads, traits.experts)
    ranks = 1
    while 2 * ranks <= gpus and parts % (2 * ranks) == 0:
        ranks *= 2
    return ranks


@dataclass(frozen=True)
class _Fit:
    """How a model and its machine differ from those of the shipped suite."""

    subject: Subject
    shipped_ranks: int  # of the largest variant
    ranks: int
    has_draft: bool
    is_same_checkpoint: bool

    def layer(self, layer: Layer) -> dict[str, Any]:
        """Return the keys to lay over the shipped `server`, or over one of its variants."""
        args = self._flags(layer.args)
        expect: dict[str, Any] = {}
        settings = self._flags(layer.expect.settings)
        if settings:
            expect["settings"] = settings
        if layer.expect.draft_acceptance and not self.has_draft:
            expect["draft_acceptance"] = False
        changes: dict[str, Any] = {}
        tp_size = Settings(layer.args).count("tp-size")
        if tp_size and self.subject.machine.per_node:
            changes["nodes"] = self.subject.machine.nodes_for(self._resized(tp_size))
        if args:
            changes["args"] = args
        if expect:
            changes["expect"] = expect
        return changes

    def _flags(self, flags: Mapping[str, ArgValue]) -> dict[str, int | None]:
        """Return those of the flags that change, with None for one that is removed."""
        changed: dict[str, int | None] = {}
        for flag, value in flags.items():
            if flag.startswith("speculative-") and not self.has_draft:
                changed[flag] = None
            elif value and canonical(flag) in _RANK_FLAGS:
                size = int(str(value))
                if self._resized(size) != size:
                    changed[flag] = self._resized(size)
        return changed

    def _resized(self, size: int) -> int:
        """Scale a count of ranks up in proportion, or cut it down to the ranks that there are."""
        if size > 1 and self.ranks > self.shipped_ranks:
            return size * self.ranks // self.shipped_ranks
        return min(size, self.ranks)

    def eval(self, name: str, spec: EvalSpec) -> dict[str, Any] | None:
        """Return the keys to lay over a shipped eval, or None if the model can't take it."""
        traits = self.subject.traits
        changes: dict[str, Any] = {}
        if not traits.sees_images and (spec.benchmark or name) in _BENCHMARKS_WITH_IMAGES:
            if spec.scoring != "likelihood":
                return None
            changes |= _LIKELIHOODS_OF_TEXT
        if spec.threshold is not None and not self.is_same_checkpoint:
            changes["threshold"] = None
        if spec.max_tokens and traits.context and spec.max_tokens > traits.context // 2:
            changes["max_tokens"] = traits.context // 2
        return changes


def _lines(section: Mapping[str, object]) -> list[str]:
    """Write each key of a section as one line of YAML."""
    lines = []
    for key, value in section.items():
        mapping = yaml.safe_dump(
            {key: value}, default_flow_style=True, sort_keys=False, width=math.inf
        )
        lines.append(mapping.strip().removeprefix("{").removesuffix("}"))
    return lines


def _cautions(fit: _Fit, shipped: Suite) -> list[str]:
    """Say what the suite inherits that may not suit, and what it does not test."""
    cautions = [
        f"It extends {shipped.path.stem}, whose memory sizes and kernels were chosen for that "
        "suite's GPUs. On others, change or remove a variant that does not start."
    ]
    if not fit.is_same_checkpoint:
        cautions.append(
            f"It has no thresholds, as that suite's hold only for {shipped.spec.model}. "
            "Each variant is compared with the baseline."
        )
    weights = fit.subject.traits.weights or 0
    room = fit.ranks * fit.subject.machine.gpu_bytes
    if weights > room:
        cautions.append(
            f"The weights take about {weights / 1e9:,.0f} GB, and its GPUs were taken to "
            f"have {room / 1e9:,.0f} GB. If they have no more, give a larger --gpus."
        )
    if not fit.has_draft:
        cautions.append("Speculation is not tested, as the checkpoint has no draft weights.")
    if not fit.subject.traits.sees_images:
        cautions.append("No eval has images, as the checkpoint has no vision.")
    if fit.ranks == 1:
        cautions.append("DP attention is not tested, as it needs two GPUs.")
    return cautions
