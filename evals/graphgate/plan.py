"""From a suite and the caller's choices to what would be launched and asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from graphgate import model_files, project
from graphgate.engine import flags
from graphgate.engine.installed import Installed
from graphgate.engine.settings import Settings
from graphgate.errors import InputError, Problem, suggest
from graphgate.memory import image_limit
from graphgate.memory.image_limit import ImageLimit
from graphgate.probes import NAMES as PROBE_NAMES
from graphgate.questions import drawn, load, rows, upstream
from graphgate.suite import presets
from graphgate.suite.load import Suite, Variant, eval_name
from graphgate.suite.schema import EvalSpec, Sampling

_DEFAULT_CAPS = {"gsm8k": 4096, drawn.NAME: 16}
_DEFAULT_CAP = 32768


@dataclass(frozen=True)
class EvalPlan:
    spec: EvalSpec
    sampling: dict[str, Any]  # the request's fields, the output cap among them
    data: Path | None


@dataclass
class Plan:
    suite: Suite
    model: str  # what is served: a folder or a Hub id
    variants: dict[str, Variant]  # those chosen, the baseline first
    evals: dict[str, EvalPlan]
    probes: list[str]
    base_url: str | None = None
    unsupported: dict[str, str] = field(default_factory=dict)  # by variant: why SGLang can't run it
    _engines: dict[str, Installed | None] = field(default_factory=dict)

    @property
    def launcher(self) -> tuple[str, ...]:
        return tuple(self.suite.spec.server.command or flags.LAUNCHER)

    @property
    def runs_installed_sglang(self) -> bool:
        """If not, the server is the user's affair: its flags, model and GPUs are not checked."""
        return not self.base_url and self.launcher in (flags.LAUNCHER, flags.CPU_LAUNCHER)

    @property
    def working_folder(self) -> Path:
        """Where servers run, so that paths in `command` and `args` are relative to the suite."""
        shipped = self.suite.path.is_relative_to(project.SHIPPED / "configs")
        return Path.cwd() if shipped else self.suite.path.parent

    @cached_property
    def model_config(self) -> dict[str, Any] | None:
        """With someone else's server, only a local folder is read. The Hub is not asked."""
        if self.runs_installed_sglang or Path(self.model).is_dir():
            return model_files.read_json(self.model, "config.json")
        return None

    def largest_image(self, variant: Variant, room: int | None = None) -> ImageLimit | None:
        """Within `room` tokens. None if neither the model's files nor the suite give a limit."""
        names = ("config.json", "preprocessor_config.json", "processor_config.json")
        config, *processors = (model_files.read_json(self.model, name) or {} for name in names)
        own = self.suite.spec.largest_image
        pixels = (own.max_pixels if own else None) or Settings(variant.args).max_pixels
        return image_limit.largest_image(config, processors[0] or processors[1], room, pixels)

    def engine(self, variant: Variant) -> Installed | None:
        """The SGLang that this variant would import, which its PYTHONPATH may change."""
        path = variant.env.get("PYTHONPATH", "")
        if path not in self._engines:
            entries = [str(self.working_folder / entry) for entry in path.split(":") if entry]
            self._engines[path] = Installed.find(entries)
        return self._engines[path]

    def gpus(self, variant: Variant) -> int:
        ours = self.runs_installed_sglang and self.launcher == flags.LAUNCHER
        return Settings(variant.args).gpus if ours else 0

    def command(self, variant: Variant, version: str | None = None) -> list[str]:
        """The command, but for its port. With a `version`, by our tables and not by a parser."""
        engine = self.engine(variant)
        if engine and self.runs_installed_sglang and not version:
            engine.learn([variant.args])
            negatable = engine.negatable
        else:
            negatable = flags.negatable(version or (engine.version if engine else None))
        return flags.command(self.launcher, self.model, variant.args, negatable)


def make_plan(
    suite: Suite,
    problems: list[Problem],
    variants: Sequence[str] = (),
    evals: Sequence[str] = (),
    base_url: str | None = None,
) -> Plan:
    """Plan what can be planned, and add the rest to `problems`."""
    names = _chosen(variants, list(suite.variants), "variant", problems)
    if not variants:
        usual = [name for name, variant in suite.variants.items() if not variant.optional]
        names = [suite.baseline] if base_url else usual
    if base_url and len(names) > 1:
        problems.append(Problem("a running server is one variant", fix="give one --variant"))
    if not (names or variants):
        problems.append(Problem("every variant is optional", suite.place("variants"), "name one"))
    names.sort(key=lambda name: name != suite.baseline)
    asked = _chosen([eval_name(name) for name in evals], list(suite.spec.evals), "eval", problems)
    return Plan(
        suite,
        model_files.locate(suite.spec.model, suite.place("model").file.parent),
        {name: suite.variants[name] for name in names},
        _evals(suite, asked if evals else list(suite.spec.evals), problems),
        _probes(suite, problems),
        base_url,
    )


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
        return list(PROBE_NAMES) if names == ["all"] else []
    for name in names:
        if name not in PROBE_NAMES:
            fix = suggest(name, [*PROBE_NAMES, "all", "none"])
            problems.append(Problem(f"there is no probe `{name}`", suite.place("probes"), fix))
    return [name for name in PROBE_NAMES if name in names]


def _evals(suite: Suite, names: list[str], problems: list[Problem]) -> dict[str, EvalPlan]:
    preset = presets.Preset()
    if suite.spec.preset or any(suite.spec.evals[name].preset for name in names):
        try:
            preset = presets.preset_of(suite)
        except InputError as error:
            problems += error.problems
    plans = {}
    for name in names:
        spec = suite.spec.evals[name]
        if not (benchmark := load.benchmark(name)):
            fix = suggest(name, load.names())
            problems.append(Problem(f"there is no eval `{name}`", suite.place("evals", name), fix))
            continue
        for key, applies in (
            ("data", name != drawn.NAME),
            ("revision", name in rows.HUB and not spec.data),
            ("blank_images", name == drawn.NAME),
        ):
            if getattr(spec, key) and not applies:
                place = suite.place("evals", name, key)
                problems.append(Problem(f"`{key}` would have no effect here", place, "remove it"))
        base = Sampling(
            max_tokens=_DEFAULT_CAPS.get(name, _DEFAULT_CAP), thinking=benchmark.thinking or None
        )
        layers = [base, *([preset.sampling] if spec.preset else []), spec]
        data = suite.path_of(spec.data, "evals", name, "data") if spec.data else None
        plans[name] = EvalPlan(spec, _request_fields(layers), data)
    return plans


def _request_fields(layers: list[Sampling]) -> dict[str, Any]:
    """Later layers win. As in sgl-eval, `thinking` is short for a chat template argument."""
    fields, template = upstream.default_sampling(), {}
    for layer in layers:
        values = presets.given(layer)
        if "thinking" in values:
            template["thinking"] = values.pop("thinking")
            if not template["thinking"]:
                fields.pop("reasoning_effort", None)  # SGLang would turn thinking back on for it
        template |= values.pop("chat_template_kwargs", {})
        fields |= values
    return fields | ({"chat_template_kwargs": template} if template else {})
