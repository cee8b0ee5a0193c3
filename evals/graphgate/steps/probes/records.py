"""What the probes store."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from graphgate.engine.replies import Token
from graphgate.steps.probes.sizes import Sizes
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Traffic
from graphgate.suite.values import Name

STEP = "probes"
REPLIES = "probes.jsonl"
TRAFFIC, VIDEO = "traffic", "video"
CANCELLED, TOO_LONG = "cancelled", "too long"  # in place of a finish reason


class ProbeSettings(BaseModel):
    probes: list[str]
    drift_tolerance: float | Literal["warn"] | None
    known_answers: bool = True
    traffic: Traffic = Traffic()


class ProbeState(BaseModel):
    probes_left_out: dict[str, str] = {}  # by name, with the reason
    probe_scenes: list[str] = []  # those that the probes consist of, as far as they have come
    sees_images: bool = True
    model_has_images: bool = False  # by its own config, where that could be read
    replays: bool = False  # the live server has bounded replay on, whatever its flags say
    tokenizer: dict[str, str] = {}  # marks by which to tell it from that of another model
    sizes: Sizes | None = None  # the live server's
    has_cache: bool = True
    is_sglang: bool = True
    image_refusal: str | None = None  # of a server that is not, and whose model is unknown
    reports_cache: bool = False  # by its flags; a reply that tells of a hit shows it too


class ProbeReply(BaseModel):
    """One probe request and what came back."""

    model_config = ConfigDict(extra="forbid")  # a damaged key must not read as a default

    probe: str
    scene: Name  # a hash of the scene's requests, so the same on every server
    index: int
    attempt: int = 0
    case: str  # what the request is aimed at; drift is judged for each case
    control: bool = False  # a text prompt that stands in for an image prompt
    expected: list[str] = []
    shown: list[str] = []  # every word in the request's own images
    echo: int | None = None  # the index of the same prompt, asked another way
    like: int | None = None  # the index of a prompt with the same answer, and other pixels
    is_recent: bool = False  # references from the first releases lack it
    is_optional: bool = False  # these three are its scene's
    for_oracle: bool = True
    only_warns: bool = False
    must_be_cached: int = 0
    cached_tokens: int = 0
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

    @property
    def key(self) -> str:
        return f"{self.scene}-{self.index}"


def replies(own: VariantFolder) -> list[ProbeReply]:
    """A scene that was cut short is asked again whole, but a reply once given stands."""
    latest: dict[tuple[str, int], ProbeReply] = {}
    for reply in jsonfiles.lines(ProbeReply, own.path / REPLIES):
        earlier = latest.get((reply.key, reply.attempt))
        if not earlier or earlier.error:
            latest[reply.key, reply.attempt] = reply
    return list(latest.values())


def current_replies(own: VariantFolder) -> list[ProbeReply]:
    """Without those of scenes that a resumed run had no more use for."""
    scenes = own.read(ProbeState).probe_scenes
    return [reply for reply in replies(own) if reply.scene in scenes]


def request_file(scene: str, index: int) -> str:
    return f"requests/{scene}-{index:02}.json"
