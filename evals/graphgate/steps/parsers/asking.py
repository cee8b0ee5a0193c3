"""Has a server parse texts, whole and streamed. All that share a request go as its choices."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from graphgate.engine import forcing, stream
from graphgate.engine.client import Client
from graphgate.engine.description import CHAT
from graphgate.engine.forcing import Generation, Order, Output, Registries
from graphgate.steps.parsers.cases import Case, call_in_words
from graphgate.steps.parsers.records import Reading, Streamed, Trial

# With `input_ids` no template is rendered. Some parsers choose one that needs their own tokenizer.
_REQUEST = {"messages": [{"role": "user", "content": "Hi"}], "input_ids": [1], "max_tokens": 1}
_MOST_HALVINGS = 40  # of one request, as a parser that always raises would otherwise take minutes
_RANDOM = re.compile("[0-9a-f-]{16,}")
_LONGEST_ERROR = 200  # characters

_Parsed = tuple[Reading, Generation]


class _RefusedError(Exception):
    """The server answered with an error."""


async def registries(client: Client) -> Registries | None:
    """Ask the server for its parsers. Return None if it takes no orders."""
    body = _REQUEST | {"model": client.model, "custom_params": {forcing.KEY: forcing.DESCRIBE}}
    _, raw = await client.post(CHAT, body)
    try:
        return Registries.model_validate_json(raw)
    except ValidationError:
        return None


@dataclass(frozen=True)
class Asker:
    """Asks a server as if it had been launched with these parsers."""

    client: Client
    reasoning_parser: str | None = None
    tool_call_parser: str | None = None

    async def trials(self, cases: list[Case]) -> dict[str, Trial]:
        """Ask each case whole, and in each of its splits. Return them in the same order."""
        by_request = defaultdict(list)
        for case in cases:
            by_request[json.dumps(case.request)].append(case)
        trials: dict[str, Trial] = {}
        for together in by_request.values():
            trials |= await self._of_one_request(together)
        return {case.name: trials[case.name] for case in cases}

    async def _of_one_request(self, cases: list[Case]) -> dict[str, Trial]:
        request = cases[0].request
        whole = []
        in_chunks = []
        for case in cases:
            whole.append(Output(text=case.text, is_cut_off=case.is_cut_off))
            for cuts in case.splits(case.text).values():
                in_chunks.append(Output(text=case.text, is_cut_off=case.is_cut_off, cuts=cuts))
        wholes = await self._parse(request | {"return_meta_info": True}, whole)
        streams = iter(await self._parse(request | {"stream": True}, in_chunks))

        trials = {}
        for case, (reading, generation) in zip(cases, wholes, strict=True):
            splits_by_reading = defaultdict(list)
            for split in case.splits(case.text):
                streamed, _ = next(streams)
                splits_by_reading[streamed].append(split)
            trial = Trial(
                text=case.text,
                expected=case.expected,
                should_be_allowed=case.should_be_allowed,
                is_plain=case.is_plain,
                whole=reading,
                generation=generation,
            )
            for streamed, names in splits_by_reading.items():
                trial.streams.append(Streamed(splits=names, reading=streamed))
            trials[case.name] = trial
        return trials

    async def _parse(self, request: dict[str, Any], outputs: list[Output]) -> list[_Parsed]:
        """Parse the outputs. One that raises spoils the others, so halve them until it is alone."""
        parsed: list[_Parsed] = []
        waiting = [outputs] if outputs else []
        halvings = 0
        while waiting:
            batch = waiting.pop()
            try:
                parsed += await self._send(request, batch)
            except _RefusedError as error:
                if len(batch) > 1 and halvings < _MOST_HALVINGS:
                    halvings += 1
                    middle = len(batch) // 2
                    waiting += [batch[middle:], batch[:middle]]
                else:
                    refused = Reading(error=_RANDOM.sub("", str(error))[:_LONGEST_ERROR])
                    parsed += [(refused, Generation())] * len(batch)
        return parsed

    async def _send(self, request: dict[str, Any], outputs: list[Output]) -> list[_Parsed]:
        order = Order(
            reasoning_parser=self.reasoning_parser,
            tool_call_parser=self.tool_call_parser,
            outputs=outputs,
        )
        body = _REQUEST | request | {"model": self.client.model, "n": len(outputs)}
        body["custom_params"] = {forcing.KEY: order.model_dump(exclude_defaults=True)}
        status, raw = await self.client.post(CHAT, body)
        if status != 200:
            raise _RefusedError(f"HTTP {status}: {raw.decode(errors='replace')}")
        try:
            events = stream.events(raw) if request.get("stream") else [json.loads(raw)]
            return _put_together(events, len(outputs))
        except (ValueError, LookupError, TypeError) as error:
            raise _RefusedError(f"the reply is not sound: {error!r}") from error


def _put_together(events: list[Any], count: int) -> list[_Parsed]:
    """Join each choice's parts, as a client of OpenAI's interface does."""
    choices = [_Choice() for _ in range(count)]
    for event in events:
        if "error" in event:
            raise _RefusedError(json.dumps(event["error"]))
        for update in event["choices"]:
            choices[update["index"]].add(update)
    return [(choice.reading(), choice.generation) for choice in choices]


class _Choice:
    """One choice of a reply, as its parts arrive."""

    def __init__(self) -> None:
        self.generation = Generation()
        self._reasoning = ""
        self._content = ""
        self._finish_reason = ""
        self._call_ids: list[str] = []
        self._names: dict[int, str] = defaultdict(str)  # both by the index of the call
        self._arguments: dict[int, str] = defaultdict(str)

    def add(self, update: dict[str, Any]) -> None:
        is_whole = "message" in update
        part = update["message"] if is_whole else update["delta"]
        self._reasoning += part.get("reasoning_content") or ""
        self._content += part.get("content") or ""
        self._finish_reason += update.get("finish_reason") or ""
        for place, call in enumerate(part.get("tool_calls") or []):
            index = place if is_whole else call["index"]
            if call.get("id"):
                self._call_ids.append(f"{call.get('index')} {_RANDOM.sub('', call['id'])}")
            self._names[index] += call["function"].get("name") or ""
            self._arguments[index] += call["function"].get("arguments") or ""
        if is_whole:
            self.generation = Generation.model_validate(update["meta_info"][forcing.KEY])

    def reading(self) -> Reading:
        calls = [call_in_words(name, self._arguments[index]) for index, name in self._names.items()]
        return Reading(
            reasoning=self._reasoning,
            content=self._content,
            calls=tuple(calls),
            finish_reason=self._finish_reason,
            call_ids=tuple(self._call_ids),
        )
