"""Counts the probes' requests: for a server that was measured, or for one not yet launched."""

from dataclasses import replace

from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.model import files as model_files
from graphgate.plan.outline import Outline
from graphgate.steps import prompts
from graphgate.steps.probes import table
from graphgate.steps.probes.asking.measuring import generated_requests
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Layout, Sizes
from graphgate.steps.step import Load
from graphgate.suite.load import Variant

# Stands for what only a live server can tell. It moves the prompts' lengths, hardly their count.
_USUAL_SERVER = Sizes(
    plain=130,
    image=100,
    chunk=8192,
    window=REPLAY_WINDOW,
    ranks=1,
    context=32768,
    layout=Layout(filler_end=119, image_start=118, image_end=18),
)


def load_of(to_play: dict[Probe, list[Scene]], is_baseline: bool) -> Load:
    """Count the requests of these scenes, with those that measure their prompts."""
    requests = 0
    tokens = 0
    shapes_to_measure = set()
    for probe, scenes in to_play.items():
        for scene in scenes:
            plays = 1
            if is_baseline and probe.driver.repeats_on_the_baseline and scene.is_repeated:
                plays += 1
            if scene.controlled:
                plays += 1
                requests += 1  # its text is measured too
            for ask in scene.asks:
                requests += plays
                tokens += plays * ask.max_tokens
                if ask.length:
                    shapes_to_measure.add(prompts.shape(ask.parts))
    return Load(requests + len(shapes_to_measure), tokens)


def before_the_launch(plan: Outline, variant: Variant) -> Load:
    """Count what a variant will be asked, from its flags and its model's config."""
    config = plan.model_config
    server = ProbeState(sees_images=config is None or model_files.has_vision(config))
    usual = replace(
        _USUAL_SERVER,
        on_cpu=plan.uses_gpus is False,
        has_video="video_token_id" in (config or {}),
        drift_only=not plan.known_answers,
        is_rehearsal=plan.rehearsal is not None,
        requests=generated_requests(plan),
        seed=plan.suite.spec.traffic.seed,
    )
    is_baseline = variant.name == plan.suite.baseline
    answered_for = list(plan.suite.variants.values()) if is_baseline else [variant]
    all_sizes = list(dict.fromkeys(usual.under_flags(other.args) for other in answered_for))
    to_play = {}
    for probe in table.chosen(plan.probes):
        to_play[probe], _ = probe.scenes_for(all_sizes, server)
    return load_of(to_play, is_baseline)
