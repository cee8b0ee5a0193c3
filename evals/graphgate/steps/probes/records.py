"""What the probes store: their keys of run.json and state.json, their replies and requests."""

import functools
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from graphgate.common import files
from graphgate.engine.endpoints.exchange import Exchange
from graphgate.engine.replies import Body, Choice, Token, ToolCall
from graphgate.steps.probes.sizes import Sizes
from graphgate.store import jsonfiles
from graphgate.store.result import ProbeRequest
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Traffic
from graphgate.suite.values import Name

STEP = "probes"
REPLIES = "probes.jsonl"
# These two take the place of a finish reason.
CANCELLED = "cancelled"
TOO_LONG = "too long"


class ProbeSettings(BaseModel):
    """The probes' keys of run.json."""

    probes: list[str]
    drift_tolerance: float | Literal["warn"] | None
    tolerance_between_servers: float | None = None  # of a twin whose suite sets no tolerance
    known_answers: bool = True
    traffic: Traffic = Traffic()
    are_rehearsed: bool = False  # fewer requests are asked, so no other run's replies will do


class ProbeState(BaseModel):
    """The probes' keys of state.json: what was asked, and what was learnt of the server."""

    probes_left_out: dict[str, str] = {}  # by name, with the reason
    probes_cut_off: list[str] = []  # they were not asked, as a fail had settled the run's verdict
    probes_are_listed: bool = False  # the suite has them by name, and not as `all`
    probe_scenes: list[str] = []  # those that the probes consist of, as far as they have come
    former_keys: dict[str, str] = {}  # by a scene's key: the one that older releases gave it
    sees_images: bool = True
    model_has_images: bool = False  # by its own config, where that could be read
    replays: bool = False  # the live server has bounded replay on, whatever its flags say
    tokenizer: dict[str, str] = {}  # marks by which to tell it from that of another model
    sizes: Sizes | None = None  # the live server's
    has_cache: bool = True
    is_sglang: bool = True
    image_refusal: str | None = None  # of a server that is not SGLang, and whose model is unknown
    reports_cache: bool = False  # by its flags; a reply that tells of a hit shows it too


class ProbeReply(BaseModel):
    """One probe request and what came back."""

    model_config = ConfigDict(extra="forbid")  # a damaged key must not read as a default

    probe: str
    scene: Name  # the scene's key
    index: int
    attempt: int = 0
    case: str  # what the request is aimed at; drift is judged for each case
    control: bool = False  # a text prompt that stands in for an image prompt
    expected: list[str] = []
    shown: list[str] = []  # every word in the request's own images
    echo: int | None = None  # the index of the same prompt, asked another way
    like: int | None = None  # the index of a prompt with the same answer, and other pixels
    is_optional: bool = False  # these four are its scene's
    is_repeated: bool = True
    for_oracle: bool = True
    only_warns: bool = False
    shares_cache: bool = False  # with an earlier request of its scene
    must_be_cached: int = 0
    cached_tokens: int = 0
    cached_in: dict[str, int] = {}  # the same by tier, where the server was asked to say
    tiers: tuple[str, ...] = ()  # these two are its ask's
    most_cached: int | None = None
    decoded: list[Token] = []  # for `decode`: the same position, as it was first generated
    offset: int = 0  # and how many tokens came before it
    has_logprobs: bool = True  # they were asked for, and a stream left none out
    history: str | None = None  # a hash of what the server said in the earlier turns
    error: str | None = None
    refused_with: int | None = None  # the HTTP status of an error that would come again
    has_raised: bool = False  # the error is one of the server's own code
    refusal: str | None = None  # of a request that a sound server might refuse
    cap: int | None = None  # the request's `max_tokens`
    text: str = ""
    finish_reason: str = ""
    cut_off_thinking: bool = False
    steps: list[Token] = []
    prompt_tokens: int = 0
    completion_tokens: int = 0
    accept_length: float | None = None
    accepted_drafts: list[int] | None = None  # as in a `Reply`; only of a greedy request
    reasoning: str | None = None  # what a reasoning parser took out of the text; "" for nothing
    prompt_mark: str | None = None  # a hash of the prompt's tokens, where they were asked for
    exchange: Exchange | None = None  # for `endpoints`
    token_ids: list[int] = []  # for `decode`: the prompt's, and then the reply's
    fields: Body = {}  # these two are its ask's
    adapter: str | None = None
    bare: int | None = None  # the index of its copy without the fields that are tested
    lacking_field: str | None = None  # it was not sent, as the server lacks or ignores this
    is_seeded: bool = False  # it has a seed, and the server is one that obeys seeds
    tool_calls: list[ToolCall] = []  # these three are as in a `Reply`
    further_choices: list[Choice] = []

    @property
    def is_sampled(self) -> bool:
        """Say whether its further fields leave the choice of tokens to chance."""
        return bool(self.fields.get("temperature")) and self.fields.get("top_k") != 1

    @property
    def key(self) -> str:
        return reply_key(self.scene, self.index)

    @property
    def echo_key(self) -> str:
        """Return the key of the request that `echo` points to. With no echo, no reply has it."""
        return reply_key(self.scene, self.echo)

    @property
    def like_key(self) -> str:
        """Return the key of the request that `like` points to. With none, no reply has it."""
        return reply_key(self.scene, self.like)

    @property
    def bare_key(self) -> str:
        """Return the key of the request that `bare` points to. With none, no reply has it."""
        return reply_key(self.scene, self.bare)

    @property
    def output_ids(self) -> list[int]:
        """Return the ids of its tokens, if they were asked for."""
        return self.token_ids[len(self.token_ids) - self.completion_tokens :]

    @property
    def choices(self) -> list[Choice]:
        """Return all of its choices, the first one included."""
        first = Choice(text=self.text, finish_reason=self.finish_reason, steps=self.steps)
        return [first, *self.further_choices]

    def as_request(self) -> ProbeRequest:
        """Name this request, for a finding that it shows by itself."""
        return ProbeRequest(scene=self.scene, case=self.case, index=self.index)

    def as_scene(self) -> ProbeRequest:
        """Name its scene, for a finding that takes all of the scene's requests to show."""
        return ProbeRequest(scene=self.scene, case=self.case)


def reply_key(scene: str, index: int | None) -> str:
    return f"{scene}-{index}"


def scene_of(reply_key: str) -> str:
    """Return the key of the scene that a reply belongs to."""
    return reply_key.rpartition("-")[0]


def probe_of(reply_key: str) -> str:
    """Return the name of the probe that a reply belongs to."""
    return scene_of(reply_key).rpartition("-")[0]


def replies(variant: VariantFolder) -> list[ProbeReply]:
    """Return the reply that stands for each attempt at each request.

    A scene that was cut short is asked again whole, but only an error is replaced by a later reply.
    """
    file = variant.path / REPLIES
    return list(_standing(file, files.digest([file])))


@functools.lru_cache(maxsize=16)
def _standing(file: Path, _digest: str) -> list[ProbeReply]:
    """Parse a file of replies once, as each verdict reads it dozens of times."""
    standing: dict[tuple[str, int], ProbeReply] = {}
    for reply in jsonfiles.lines(ProbeReply, file):
        earlier = standing.get((reply.key, reply.attempt))
        if not earlier or earlier.error:
            standing[reply.key, reply.attempt] = reply
    return list(standing.values())


def current_replies(variant: VariantFolder) -> list[ProbeReply]:
    """Return the replies, without those to scenes that a resumed run had no more use for."""
    scenes = set(variant.read(ProbeState).probe_scenes)
    return [reply for reply in replies(variant) if reply.scene in scenes]


def request_file(scene: str, index: int) -> str:
    """Return where a request's body is stored, within the variant's folder."""
    return f"requests/{scene}-{index:02}.json"


def script_file(scene: str) -> str:
    """Return where the script that sends a scene is stored, within the variant's folder."""
    return f"requests/{scene}.sh"
