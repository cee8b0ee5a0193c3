"""Builds SGLang's own chat handler around an engine that gives the output which was ordered."""

import bisect
import functools
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import Response, StreamingResponse
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from graphgate.engine import forcing
from graphgate.engine.forcing import Order, Output
from graphgate.twins import families
from graphgate_cpu.forcing import constraints


async def obey(chat: Any, order: Order, request: Any, raw_request: Any) -> Any:
    """Answer a request with a handler like the server's own, but with the order's parsers.

    A stream is sent in one piece, which saves much of the time, and lets an exception be told.
    """
    engine = _Engine(chat.tokenizer_manager, order)
    try:
        handler = type(chat)(engine, _Templates(chat.template_manager))
        response = await handler.handle_request(request, raw_request)
        if not isinstance(response, StreamingResponse):
            return response
        events = [str(event) async for event in response.body_iterator]
    except Exception as error:
        return Response(f"{type(error).__name__}: {error}", status_code=500)
    return Response("".join(events), media_type=response.media_type)


@functools.cache
def tokenizer() -> Any:
    """Make a tokenizer of bytes, with the tokens by whose ids DeepSeek V4's parsers know markers.

    A twin's own may lose characters, and would make the replies depend on the twin.
    """
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({byte: number for number, byte in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    family = families.of("deepseek_v41")
    backend.add_tokens([*family.tokens.values(), *family.markup])
    return PreTrainedTokenizerFast(tokenizer_object=backend)


@functools.lru_cache(maxsize=1024)
def _tokens(text: str) -> tuple[list[int], list[int]]:
    """Return a text's token ids, and where each token ends."""
    encoded = tokenizer().backend_tokenizer.encode(text)
    return encoded.ids, [end for _, end in encoded.offsets]


class _Templates:
    """The server's templates, but silent on thinking, so that each parser's default holds."""

    force_reasoning = False
    reasoning_config = None

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Engine:
    """The server's tokenizer manager, but with the order's parsers and outputs."""

    def __init__(self, real: Any, order: Order) -> None:
        self._real = real
        self._order = order
        self.tokenizer = tokenizer()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def config_value(self, name: str) -> Any:
        if name in ("reasoning_parser", "tool_call_parser"):
            return getattr(self._order, name)
        return self._real.config_value(name)

    def create_abort_task(self, _request: Any) -> None:
        """Give no task, as no scheduler has the request."""

    async def generate_request(self, request: Any, _raw_request: Any) -> AsyncIterator[Any]:
        """Yield all outputs at once, or else their chunks in turn, as from one batch."""
        outputs = self._order.outputs
        if not request.stream:
            events = []
            for index, generation in enumerate(constraints.generations(request, outputs)):
                events.append(self._event(index, outputs[index], None))
                events[-1]["meta_info"][forcing.KEY] = generation.model_dump()
            yield events
            return
        all_cuts = [[*output.cuts, None] for output in outputs]
        for step in range(max(map(len, all_cuts))):
            for index, cuts in enumerate(all_cuts):
                if step < len(cuts):
                    yield self._event(index, outputs[index], cuts[step])

    def _event(self, index: int, output: Output, cut: int | None) -> dict[str, Any]:
        """Make the event with all of an output up to a cut, or else its last one."""
        ids, ends = _tokens(output.text)
        finish_reason: dict[str, Any] | None = None
        if cut is not None:
            ids = ids[: bisect.bisect_right(ends, cut)]
        elif output.is_cut_off:
            finish_reason = {"type": "length", "length": len(ids)}
        else:
            finish_reason = {"type": "stop", "matched": None}
        about = {
            "id": "forced",
            "finish_reason": finish_reason,
            "prompt_tokens": 1,
            "completion_tokens": len(ids),
            "weight_version": "default",
        }
        return {"index": index, "text": output.text[:cut], "output_ids": ids, "meta_info": about}
