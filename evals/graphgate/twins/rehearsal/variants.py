"""Adapts one variant of a suite to its model's twin, on a CPU."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from graphgate.engine.settings import Phase, Settings, canonical
from graphgate.suite import layout
from graphgate.suite.load import Suite, Variant
from graphgate.suite.schema import KnownGap
from graphgate.suite.values import ArgValue
from graphgate.twins.devices import CPU, CUDA
from graphgate.twins.families import Family
from graphgate.twins.rehearsal import Adaptation, as_cuda, expectations, left_out, sizes, stand_ins

_ONLY_NAMED = "A GPU may have these unasked. To rehearse one, name it in the variant"
_FAMILYS_NEED = "A twin of this type needs these, as in graphgate's own suite for it"


@dataclass(frozen=True)
class Stage:
    """What the rules need to know of the model and of its twin."""

    family: Family
    config: dict[str, Any]  # the real model's, or nothing if it is out of reach
    default_graphs: list[Phase]  # those that SGLang would give the real model unasked
    family_suite: Suite | None  # graphgate's own for this type of model, which has its known gaps
    has_stand_ins: bool  # for the operators that this SGLang calls on its CUDA branches
    quantisation: str  # the name of the real model's, if it has one
    is_twin_quantised: bool  # as far as can be told before it is made
    not_as_cuda: Collection[str]  # the variants that could not be served there


class AdaptedVariant:
    """A variant as its twin runs it, with all that was changed on the way."""

    def __init__(self, written: Variant, stage: Stage) -> None:
        self.adaptations: list[Adaptation] = []
        self._written = written
        self._args = {_spelt(flag): value for flag, value in written.args.items()}
        self._env = dict(written.env)
        self._gaps = list(written.known_gaps)

        self.is_as_cuda = stage.family.needs_cuda or self._suits_cuda(stage)
        self._leave_out(stage)
        self._name_the_device(stage)
        self._use_the_twins_own()
        most_ranks = stage.family.most_ranks
        if self.is_as_cuda:
            most_ranks = min(most_ranks, as_cuda.MOST_RANKS)
        for role in layout.servers(self._args):
            self._resize(role, sizes.ranks(self._settings(role), most_ranks))
            self._resize(role, sizes.counts(self._settings(role)))
            self._resize(role, sizes.graphs(self._settings(role), stage.default_graphs))
        if stage.family_suite:
            self._take_from_family(stage.family_suite)
        self._expect = expectations.adapted(written.expect, written.args, self._args)
        if self._expect.decode_graph and not written.expect.decode_graph:
            added = Adaptation("expect.decode_graph", None, True, sizes.AS_ON_A_GPU)
            self.adaptations.append(added)

    @property
    def variant(self) -> Variant:
        places = {_spelt(key): place for key, place in self._written.places.items()}
        for flag in self._args:
            places.setdefault(flag, places[""])
        return replace(
            self._written,
            args=self._args,
            env=self._env,
            expect=self._expect,
            places=places,
            first_stage=(),
            drift_tolerance=None,
            has_own_command=False,
            known_gaps=tuple(self._gaps),
        )

    def _settings(self, role: str | None = None) -> Settings:
        return Settings(layout.plain(self._args, role))

    def _suits_cuda(self, stage: Stage) -> bool:
        if not stage.has_stand_ins or self._written.name in stage.not_as_cuda:
            return False
        left = {}
        for flag, value in self._args.items():
            if not self._why_left_out(flag, value, stage):
                left[flag] = value
        return as_cuda.suits(self._args, left, stage.family, bool(stage.quantisation))

    def _why_left_out(self, name: str, value: ArgValue, stage: Stage) -> str | None:
        """Return the reason for which the CPU's branches can't have a flag or variable."""
        if left_out.is_of_adapters(name) and stage.family.layout:
            return left_out.NO_ADAPTER
        if left_out.is_of_speculation(name):
            settings = Settings(self._written.args)
            if not stand_ins.can_speculate(settings, stage.family, stage.config):
                return left_out.NO_DRAFT
        return left_out.why(name, value)

    def _leave_out(self, stage: Stage) -> None:
        """Remove each flag and variable that means nothing to the twin's server."""
        for flag in stage.family.gpu_defaults:
            if flag not in self._args:
                self.adaptations.append(Adaptation.left_out(flag, "SGLang's default", _ONLY_NAMED))
        for section in (self._args, self._env):
            for name, value in list(section.items()):
                if self.is_as_cuda and as_cuda.keeps(name, value):
                    continue
                reason = self._why_left_out(name, value, stage)
                if reason:
                    del section[name]
                    self.adaptations.append(Adaptation.left_out(name, value, reason))

    def _name_the_device(self, stage: Stage) -> None:
        """Say which branches the server takes, unless they can only be the CPU's."""
        if self.is_as_cuda:
            self._args["device"] = CUDA
            self.adaptations.append(Adaptation("device", None, CUDA, as_cuda.SHOWN_A_GPU))
            for card in as_cuda.card_for(self._args):
                self._env[card.setting] = str(card.used)
                self.adaptations.append(card)
        elif self._written.name in stage.not_as_cuda:
            self._resize(None, [("device", CPU, as_cuda.NOT_SERVED)])
        elif stage.is_twin_quantised:
            self._resize(None, [("device", CPU, as_cuda.IN_FLOAT32)])

    def _use_the_twins_own(self) -> None:
        """Remove the paths of draft models and adapters, so that the server takes the twin's."""
        for key, value in list(self._args.items()):
            flag = layout.without_role(key)
            if not stand_ins.is_of_the_suites_files(flag):
                continue
            del self._args[key]
            self.adaptations.append(Adaptation(key, value, None, stand_ins.TWINS_OWN))
            if flag == "lora-paths" and value:
                self._args[key.removesuffix(flag) + "enable-lora"] = True
        if self._settings().on("enable-lora"):
            self._add_gaps(stand_ins.gaps_of_adapters())

    def _resize(self, role: str | None, new_values: Iterable[sizes.NewValue]) -> None:
        """Give one server these values. A role gets a flag of its own, as the others may differ."""
        before = self._settings(role).args
        for flag, value, reason in list(new_values):
            if before.get(flag) == value or not (before.get(flag) or value):
                continue
            key = f"{role}.{flag}" if role else flag
            if value is not None:
                self._args[key] = value
            elif role:
                self._args[key] = False  # which hides the variant's
            else:
                del self._args[key]
            self.adaptations.append(Adaptation(key, before.get(flag), value, reason))

    def _take_from_family(self, family_suite: Suite) -> None:
        """Take what the family's own suite has learnt about the features that this variant has."""
        ours = _features(self._args)
        usual = family_suite.variants[family_suite.baseline].args
        for known in family_suite.variants.values():
            theirs = _features(known.args)
            if not (theirs and theirs <= ours) or Settings(known.args).on("enable-lora"):
                continue
            if known.args.get("device") == CUDA:  # its flags and variables are for its own sake
                if self.is_as_cuda:
                    self._add_gaps(known.known_gaps)
                continue
            for name, value in known.env.items():
                if name not in self._env:
                    self._env[name] = value
                    self.adaptations.append(Adaptation(name, None, value, _FAMILYS_NEED))
            if known.known_gaps:
                self._take_known_gaps(known, usual)

    def _take_known_gaps(self, known: Variant, usual: dict[str, ArgValue]) -> None:
        """Take a variant's known gaps, and the flags with which they were measured."""
        self._add_gaps(known.known_gaps)
        needed = []
        for flag, value in known.args.items():
            if flag not in self._args and flag not in usual:
                needed.append((flag, value, _FAMILYS_NEED))
        self._resize(None, needed)

    def _add_gaps(self, gaps: Iterable[KnownGap]) -> None:
        for gap in gaps:
            if gap not in self._gaps:
                self._gaps.append(gap)
                self.adaptations.append(Adaptation.of_gap(gap))


def _spelt(key: str) -> str:
    """Return a flag's usual spelling, behind its role if it has one."""
    flag = layout.without_role(key)
    return key.removesuffix(flag) + canonical(flag)


def _features(args: dict[str, ArgValue]) -> set[str]:
    """Name a variant's graphs, its pipeline, its kind of speculation and its roles."""
    settings = Settings(args)
    features = set(layout.roles(args))
    if settings.prefill_graph:
        features.add("prefill graph")
    if settings.decode_graph:
        features.add("decode graph")
    if settings.size("pp-size") > 1:
        features.add("pipeline")
    algorithm = settings.text("speculative-algorithm")
    if algorithm:
        features.add(algorithm.upper())
    return features
