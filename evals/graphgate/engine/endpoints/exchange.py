"""What came back from an endpoint, in a form that can be stored and compared."""

from pydantic import BaseModel

Leaf = bool | int | float | str


class Reading(BaseModel):
    """What a reply says, in the chat interface's terms. None is what it does not tell."""

    prompt_tokens: int | None = None
    prompt_ids: list[int] | None = None
    thoughts: str | None = None
    text: str | None = None
    calls: list[str] | None = None  # of tools, each as its name and its arguments
    output_ids: list[int] | None = None
    ending: str | None = None  # "length" or "stop". A call of a tool is a stop too
    completion_tokens: int | None = None
    logprobs: list[float] | None = None  # of each generated token
    top_logprobs: list[list[float]] | None = None  # at each position, the likeliest first


class Exchange(BaseModel):
    """One request to an endpoint, and its outcome."""

    path: str
    status: int
    is_streamed: bool = False
    means_the_same: bool = True  # as the first request of its scene, so the two must agree
    problem: str | None = None  # the server's words for an error, or why its reply can't be read
    reading: Reading | None = None
    leaves: dict[str, Leaf] = {}  # each value of the whole reply, by its place in the JSON
