"""Lets a chat request choose its parsers, and bring the output that the model is to have written.

Random weights never close a thought or call a tool. This is the one feature that stands in for
the engine, and it does so only for requests that ask for it.
"""

from typing import Any

from graphgate.engine import forcing
from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Uses, Wrap

_OPENAI = "sglang.srt.entrypoints.openai"


def _taking_orders(handle: Function) -> Function:
    """Give each request that carries an order to a handler that has the parsers which it names."""
    from graphgate_cpu.forcing import describing, serving

    async def handle_or_obey(self: Any, request: Any, raw_request: Any) -> Any:
        order = (getattr(request, "custom_params", None) or {}).get(forcing.KEY)
        if order is None:
            return await handle(self, request, raw_request)
        if order == forcing.DESCRIBE:
            return describing.registries(serving.tokenizer())
        request.custom_params = None
        return await serving.obey(self, forcing.Order.model_validate(order), request, raw_request)

    return handle_or_obey


def _patches() -> list[Patch]:
    return [
        Wrap(
            f"{_OPENAI}.serving_base:OpenAIServingBase.handle_request",
            "a server has only one pair of parsers, and random weights write nothing for them",
            _taking_orders,
        ),
        Uses(
            "sglang.srt.parser.reasoning_parser:ReasoningParser.DetectorMap",
            "it lists the reasoning parsers",
        ),
        Uses(
            "sglang.srt.function_call.function_call_parser:FunctionCallParser.ToolCallParserEnum",
            "it lists the tool-call parsers",
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: bool(launch.settings.env.get(forcing.VARIABLE)),
    devices=BOTH,
    patches=_patches,
)
