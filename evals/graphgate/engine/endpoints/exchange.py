"""What came back from an endpoint, in a form that can be stored and compared."""

from typing import Any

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

    def add_positions(self, positions: list[Any]) -> None:
        """Take the log-probabilities from a list in OpenAI's form."""
        self.logprobs = [float(position["logprob"]) for position in positions]
        tops = []
        for position in positions:
            tops.append([float(top["logprob"]) for top in position["top_logprobs"]])
        if any(tops):  # a switch may have moved them elsewhere
            self.top_logprobs = tops


class Exchange(BaseModel):
    """One request to an endpoint, and its outcome."""

    path: str
    status: int
    problem: str | None = None  # the server's words for an error, or why its reply can't be read
    reading: Reading | None = None
    leaves: dict[str, Leaf] = {}  # each value of the whole reply, by its place in the JSON

    @property
    def outcome(self) -> str:
        """Say in a word or two what became of the request."""
        if self.reading:
            return "an answer"
        if self.status == 200:
            return "a broken reply"
        return f"HTTP {self.status}"
