"""From a suite and the caller's choices to what would be launched and asked."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphgate.common import project, secrets
from graphgate.engine import flags, packages
from graphgate.engine.builds import Build
from graphgate.engine.installed import Installed
from graphgate.engine.settings import Settings
from graphgate.errors import Problem, suggest
from graphgate.launch.slurm import Node
from graphgate.model import files as model_files
from graphgate.model import image_limit
from graphgate.model.image_limit import ImageLimit
from graphgate.plan import processes
from graphgate.plan.builds import Builds
from graphgate.plan.evals import EvalPlan, plan_evals
from graphgate.plan.processes import Process
from graphgate.plan.request import Request
from graphgate.questions.load import QuestionSet
from graphgate.store.folder import RunFolder
from graphgate.store.records import EvalRecord
from graphgate.store.reference import Reference
from graphgate.suite.load import Suite, Variant, eval_name
from graphgate.suite.schema import PROBES
from graphgate.suite.values import ArgValue
from graphgate.twins.twin import Twin


@dataclass
class Plan:
    request: Request
    suite: Suite
    model: str  # what is served: a folder or a Hub id
    variants: dict[str, Variant]  # those chosen, the baseline first
    evals: dict[str, EvalPlan]
    probes: list[str]
    unsupported: dict[str, str] = field(default_factory=dict)  # by variant: why SGLang can't run it
    probes_of: str | None = None  # the variant whose probes all answer, in place of their own
    builds: Builds = field(default_factory=Builds)
    evals_of: dict[str, dict[str, EvalPlan]] = field(default_factory=dict)  # by variant, its own
    nodes: list[Node] = field(default_factory=list)  # only inside a Slurm job
    # Preflight fills these in.
    questions: dict[str, QuestionSet] = field(default_factory=dict)
    packages: Path | None = None  # holds what the build requires and the environment lacks
    reference: Reference | None = None
    weights_estimate: int | None = None
    notes: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # what could not be looked at
    _engines: dict[tuple[Path, ...], Installed | None] = field(default_factory=dict)
    _configs: dict[str, dict[str, Any] | None] = field(default_factory=dict)

    def of(self, name: str) -> "Plan":
        """The plan for a variant. One with its own model, command or evals has one to itself."""
        if name not in self.suite.of_variants:
            return self
        suite = self.suite.of(name)
        own = {name: suite.variants[name]}
        evals = self.evals_of[name]
        return replace(self, suite=suite, model=_locate(suite), variants=own, evals=evals)

    def parts(self) -> list["Plan"]:
        """Plans that share out the variants, each with one model, command and set of evals."""
        plain = {n: own for n, own in self.variants.items() if n not in self.suite.of_variants}
        others = [self.of(name) for name in self.variants if name not in plain]
        return [replace(self, variants=plain), *others] if plain or not others else others

    def asking(self, **changes: Any) -> "Plan":
        """The same plan, for a request with these fields changed."""
        return replace(self, request=replace(self.request, **changes))

    def only(self, variant: Variant, **changes: Any) -> "Plan":
        """The same suite and questions, with this as the one variant to run."""
        suite = replace(self.suite, variants=self.suite.variants | {variant.name: variant})
        plan = replace(self, suite=suite, variants={variant.name: variant}, notes=[])
        return plan.asking(**changes)

    @property
    def twin(self) -> Twin | None:
        """Return the twin that is served, or None for a real model."""
        return Twin.named(self.model)

    @property
    def base_url(self) -> str | None:
        return self.request.base_url

    @property
    def compared(self) -> list[str]:
        """The variants that the other build runs too."""
        other = self.builds.against
        if isinstance(other, RunFolder):
            return [name for name in self.variants if name in other.manifest().steps]
        return [name for name, one in self.variants.items() if other and self.is_overlaid(one)]

    @property
    def launcher(self) -> tuple[str, ...]:
        usual = flags.CPU_LAUNCHER if self.twin else flags.LAUNCHER
        return tuple(self.suite.spec.server.command or usual)

    @property
    def runs_installed_sglang(self) -> bool:
        """If not, the server is the user's affair: its flags, model and GPUs are not checked."""
        return not self.base_url and self.launcher in flags.LAUNCHERS

    @property
    def wraps_sglang(self) -> bool:
        """Whether its flags go to SGLang's parser, though perhaps not to the installed one."""
        return not self.base_url and bool(flags.wrapped(self.launcher))

    @property
    def uses_gpus(self) -> bool | None:
        """None for a command that is not known."""
        inner = flags.wrapped(self.launcher)
        return inner == flags.LAUNCHER if inner else None

    @property
    def slurm(self) -> dict[str, ArgValue] | None:
        """The options of sbatch, if variants are jobs."""
        if self.base_url or (given := self.suite.spec.slurm) is None:
            return None
        return {key.replace("_", "-").lstrip("-"): value for key, value in given.items()}

    @property
    def gpus_per_node(self) -> int | None:
        """As in `gpus-per-node: h100:8`, or `gres: gpu:8`."""
        given = self.slurm or {}
        text = f"gpu:{given['gpus-per-node']}" if "gpus-per-node" in given else given.get("gres")
        found = re.search(r"gpu:(?:[^:,]+:)?(\d+)\b(?!:)", str(text))
        return int(found[1]) if found else None

    def processes(self, variant: Variant) -> list[Process]:
        """Where there are Slurm jobs, as they lie in those."""
        if self.slurm is None:
            return processes.on_one_machine(processes.of(variant))
        room = sys.maxsize if self.uses_gpus is False else self.gpus_per_node
        return processes.on_nodes(processes.of(variant), room)

    @property
    def working_folder(self) -> Path:
        """Where servers run, so that paths in `command` and `args` are relative to the suite."""
        shipped = self.suite.path.is_relative_to(project.SHIPPED / "configs")
        return Path.cwd() if shipped else self.suite.path.parent

    @property
    def model_config(self) -> dict[str, Any] | None:
        """With someone else's server, only a local folder is read. The Hub is not asked."""
        if not (self.runs_installed_sglang or Path(self.model).is_dir()):
            return None
        if self.model not in self._configs:
            self._configs[self.model] = model_files.read_json(self.model, "config.json")
        return self._configs[self.model]

    @property
    def known_answers(self) -> bool:
        """Whether the model should read. By default it should, unless its weights are random."""
        if self.suite.spec.known_answers is not None:
            return self.suite.spec.known_answers
        if self.suite.spec.drift_tolerance == "warn":
            return True  # nothing else could be evidence
        flags_of_baseline = Settings(self.suite.variants[self.suite.baseline].args)
        return not self.twin and flags_of_baseline.text("load-format") != "dummy"

    def eval_record(self, name: str) -> EvalRecord:
        planned, chosen = self.evals[name], self.questions[name]
        limits = {k: getattr(planned.spec, f"max_{k}") for k in ("truncated", "empty", "unparsed")}
        return EvalRecord(
            ids=[question.id for question in chosen.questions],
            content_hash=chosen.content_hash,
            protocol=chosen.protocol,
            sampling=secrets.hide_in(planned.sampling),
            threshold=planned.spec.threshold,
            margin=planned.margin,
            scoring=planned.spec.scoring,
            known_answers=self.known_answers,
            limits={kind: limit for kind, limit in limits.items() if limit is not None},
            concurrency=planned.spec.concurrency,
            lost_images=sum(question.lost_images for question in chosen.questions),
        )

    def largest_image(self, variant: Variant, room: int | None = None) -> ImageLimit | None:
        """Within `room` tokens. None if neither the model's files nor the suite give a limit."""
        names = ("config.json", "preprocessor_config.json", "processor_config.json")
        config, *processors = (model_files.read_json(self.model, name) or {} for name in names)
        own = self.suite.spec.largest_image
        pixels = (own.max_pixels if own else None) or Settings(variant.args).max_pixels
        return image_limit.largest_image(config, processors[0] or processors[1], room, pixels)

    def is_overlaid(self, variant: Variant) -> bool:
        """A command of the variant's own is another environment, which no chosen build replaces."""
        return not variant.has_own_command or self.of(variant.name).launcher in flags.LAUNCHERS

    def build_of(self, variant: Variant) -> Build | None:
        return self.builds.engine if self.is_overlaid(variant) else None

    def runs_our_python(self, variant: Variant) -> bool:
        """Say whether the variant's server has this environment's packages, and the build."""
        is_ours = {"python", "python3", sys.executable}.intersection(self.of(variant.name).launcher)
        return bool(is_ours) and self.is_overlaid(variant) and not self.base_url

    def env(self, variant: Variant) -> dict[str, str]:
        build = self.build_of(variant)
        env = build.over(variant.env) if build else variant.env
        return packages.over(self.packages, env) if self.runs_our_python(variant) else env

    def python_path(self, variant: Variant) -> list[Path]:
        entries = self.env(variant).get("PYTHONPATH", "").split(":")
        return [self.working_folder / entry for entry in entries if entry]

    def engine(self, variant: Variant) -> Installed | None:
        """The SGLang that this variant would import, which its PYTHONPATH may change."""
        path = tuple(self.python_path(variant))
        if path not in self._engines:
            self._engines[path] = Installed.find(list(map(str, path)))
        return self._engines[path]

    def gpus(self, variant: Variant) -> int:
        """Those of this machine. A job gets its own from Slurm."""
        ours = self.runs_installed_sglang and self.uses_gpus and self.slurm is None
        return sum(process.gpus for process in processes.of(variant)) if ours else 0

    def command(self, variant: Variant, version: str | None = None) -> list[str]:
        """One process's, but for its port. With a `version`, by our tables and not by a parser."""
        engine = self.engine(variant)
        if engine and self.runs_installed_sglang and not version:
            engine.learn([variant.args])
            negatable = engine.negatable
        else:
            negatable = flags.negatable(version or (engine.version if engine else None))
        return flags.command(self.launcher, self.model, variant.args, negatable)


def make_plan(request: Request, suite: Suite, problems: list[Problem]) -> Plan:
    """Plan what can be planned, and add the rest to `problems`."""
    variants, evals, base_url = request.variants, request.evals, request.base_url
    names = _chosen(variants, list(suite.variants), "variant", problems)
    if not variants:
        usual = [name for name, variant in suite.variants.items() if not variant.optional]
        names = [suite.baseline] if base_url else usual
    if base_url and len(names) > 1:
        problems.append(Problem("a running server is one variant", fix="give one --variant"))
    if not (names or variants):
        problems.append(Problem("every variant is optional", suite.place("variants"), "name one"))
    names.sort(key=lambda name: name != suite.baseline)
    known = [*suite.spec.evals, *(key for name in names for key in suite.of(name).spec.evals)]
    wanted = [name for name in map(eval_name, evals) if name != "none" or name in known]
    asked = _chosen(wanted, list(dict.fromkeys(known)), "eval", problems)

    def evals_in(own: Suite) -> dict[str, EvalPlan]:
        chosen = [key for key in own.spec.evals if key in asked or not evals]
        return plan_evals(own, chosen, problems)

    return Plan(
        request,
        suite,
        _locate(suite),
        {name: suite.variants[name] for name in names},
        evals_in(suite),
        _probes(suite, problems),
        evals_of={name: evals_in(own) for name, own in suite.of_variants.items()},
    )


def _locate(suite: Suite) -> str:
    return model_files.locate(suite.spec.model, suite.place("model").file.parent)


def _chosen(
    asked: Sequence[str], known: list[str], what: str, problems: list[Problem]
) -> list[str]:
    for name in asked:
        if name not in known:
            problems.append(Problem(f"the suite has no {what} `{name}`", fix=suggest(name, known)))
    return [name for name in known if name in asked]


def _probes(suite: Suite, problems: list[Problem]) -> list[str]:
    names = [name.lower().replace("_", "-") for name in suite.spec.probes]
    if names in (["all"], ["none"]):
        return list(PROBES) if names == ["all"] else []
    for name in names:
        if name not in PROBES:
            fix = suggest(name, [*PROBES, "all", "none"])
            problems.append(Problem(f"there is no probe `{name}`", suite.place("probes"), fix))
    return [name for name in PROBES if name in names]
