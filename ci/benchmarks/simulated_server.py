"""A simulated server for the benchmarks: 32 slots, slower with each request in the batch."""

import asyncio
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from graphgate.launch.ports import free_port

SLOTS = 32
_TICK_SECONDS = 0.004


@dataclass
class _Request:
    left: float
    done: asyncio.Event


class SimulatedServer:
    """`answer` maps a prompt to a text and its length. At a `token_seconds` of 0 it is instant."""

    def __init__(self) -> None:
        self.answer: Callable[[str], tuple[str, int]] = lambda _: ("", 1)
        self.token_seconds = 0.0  # for one request alone; a full batch takes twice as long
        self.tokens = 0.0  # generated, those of aborted requests included
        self.busy_seconds = 0.0  # from the first question to the last moment of work
        self._first: float | None = None
        self._requests: dict[object, _Request] = {}
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        ready = threading.Event()
        threading.Thread(target=asyncio.run, args=(self._serve(port, ready),), daemon=True).start()
        ready.wait()

    def reset(self) -> None:
        self.tokens, self.busy_seconds, self._first = 0, 0, None

    async def _serve(self, port: int, ready: threading.Event) -> None:
        app = web.Application(client_max_size=2**30)
        app.add_routes(
            [web.post("/v1/chat/completions", self._chat), web.post("/abort_request", self._abort)]
        )
        await (runner := web.AppRunner(app, handler_cancellation=True, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        ready.set()
        while True:
            before, batch = time.monotonic(), list(self._requests.values())[:SLOTS]
            await asyncio.sleep(_TICK_SECONDS)
            for request in batch:
                step = (time.monotonic() - before) / (
                    self.token_seconds * (1 + len(batch) / SLOTS) or 1
                )
                self.tokens += min(step, max(0, request.left))
                request.left -= step
                self.busy_seconds = time.monotonic() - (self._first or before)
                if request.left <= 0:
                    request.done.set()

    async def _chat(self, http: web.Request) -> web.Response:
        body = json.loads(await http.read())
        content = body["messages"][0]["content"]
        text, length = self.answer(str(content)[:2000]) if body["max_tokens"] > 1 else ("Hi", 1)
        finish = "length" if length >= body["max_tokens"] else "stop"
        if self.token_seconds and length > 1:
            self._first = self._first or time.monotonic()
            request = self._requests[key := body.get("rid", object())] = _Request(
                length, asyncio.Event()
            )
            try:
                await request.done.wait()
            finally:
                del self._requests[key]
            finish = "abort" if request.left > 0 else finish
        choice = {
            "index": 0,
            "finish_reason": finish,
            "message": {"role": "assistant", "content": text},
        }
        return web.json_response(
            {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": length}}
        )

    async def _abort(self, http: web.Request) -> web.Response:
        if request := self._requests.get((await http.json())["rid"]):
            request.done.set()
        return web.Response()
