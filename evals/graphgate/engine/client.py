"""SGLang's HTTP endpoints."""

import asyncio
import contextlib
import json
import time
import uuid
from typing import Any

import aiohttp
from pydantic import BaseModel
from yarl import URL

from graphgate.common import secrets
from graphgate.engine import metrics, replies
from graphgate.engine.metrics import Metrics
from graphgate.engine.replies import Body, OrNone, Reply
from graphgate.engine.server_info import Models, ServerInfo
from graphgate.errors import RequestError

MAX_REPLY_BYTES = 64 * 2**20
BACKOFF_SECONDS = (0.5, 1, 2)  # one entry for each retry
_LONGEST_ANSWER_SECONDS = 4 * 3600


class _TooLargeError(RequestError):
    pass


class _Load(BaseModel):
    num_used_tokens: Any = None
    total_prefill_uncached_tokens: Any = None
    decode_moments: Any = None


class _Loads(BaseModel):
    loads: OrNone[list[_Load]] = None


class Client:
    """One server. Proxy variables apply only if it is on another machine."""

    def __init__(self, base_url: str, api_key: str | None = None) -> None:
        url = URL(base_url)
        self._root = url.with_path(url.path.rstrip("/").removesuffix("/v1")).with_query(url.query)
        headers = {"Content-Type": "application/json"}
        if api_key and not url.user:
            headers["Authorization"] = f"Bearer {api_key}"
        self._http = aiohttp.ClientSession(
            headers=headers,
            # SGLang drops idle connections after 5 s, and reusing one of those costs a retry.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            trust_env=url.host not in ("localhost", "::1") and not str(url.host).startswith("127."),
        )
        self._to_abort: list[str] = []
        self.model = "default"
        self.last_reply = time.monotonic()
        self.refused_since: float | None = None  # since when connections have been refused

    async def close(self) -> None:
        await self._http.close()

    async def chat(self, body: Body, *, abortable: bool = False, retry: bool = True) -> Reply:
        """Ask once, and again only if the request itself failed. Raises RequestError.

        Cancelling drops the connection, which SGLang notices within 4 s. With `abortable`, the
        request carries an id, so that `abort_cancelled` can free its slot at once.
        """
        pauses = list(BACKOFF_SECONDS if retry else ())
        retries = 0
        while True:
            try:
                reply = await self._chat_once(body, {"rid": uuid.uuid4().hex} if abortable else {})
            except RequestError as error:
                error.retries = retries
                refused = 400 <= (error.status or 0) < 500 and error.status not in (408, 429)
                if refused or isinstance(error, _TooLargeError) or retries == len(pauses):
                    raise
                await asyncio.sleep(pauses[retries])
                retries += 1
            else:
                reply.retries, self.last_reply = retries, time.monotonic()
                return reply

    async def _chat_once(self, body: Body, rid: dict[str, str]) -> Reply:
        payload = {"model": self.model, **body, **rid}
        try:
            response = await self._send("/v1/chat/completions", payload, _LONGEST_ANSWER_SECONDS)
        except asyncio.CancelledError:
            self._to_abort += rid.values()
            raise
        return replies.parse(*response)

    async def abort_cancelled(self) -> None:
        rids, self._to_abort = self._to_abort, []
        await asyncio.gather(*(self._try("/abort_request", {"rid": rid}, 2) for rid in rids))

    async def flush(self) -> None:
        """Empties the prefix cache, and gives the allocator's cache back to the device."""
        await self._try("/flush_cache", {})

    async def health(self) -> int | None:
        """The status of a one-token generation: 503 during warm-up, None with no answer."""
        return (await self._try("/health_generate", timeout=25))[0]

    async def connect(self, expected_model: str) -> ServerInfo:
        """Learn which name the server answers under, and how it is set up."""
        models = Models.model_validate(await self._json("/v1/models")).data or []
        contexts = {model.id: model.max_model_len for model in models}
        self.model = expected_model
        if contexts and expected_model not in contexts:
            self.model = models[0].id
        resolved = await self._json("/server_info") or await self._json("/get_server_info")
        about = resolved | await self._json("/model_info") | {"resolved": resolved}
        ours = {"model": self.model, "model_context": contexts.get(self.model)}
        return ServerInfo.model_validate(about | ours)

    async def metrics(self) -> Metrics | None:
        """None without `--enable-metrics`."""
        status, raw = await self._try("/metrics")
        return metrics.parse(raw.decode(errors="replace")) if status == 200 else None

    async def counters(self) -> list[_Load] | None:
        """Figures that change while the server generates. None if it publishes none."""
        return _Loads.model_validate(await self._json("/v1/loads", timeout=5)).loads or None

    async def responds(self) -> bool:
        if (status := await self.health()) == 404:  # a gateway that passes on nothing but /v1
            hello = {"model": self.model, **replies.HELLO}
            status, _ = await self._try("/v1/chat/completions", hello)
        return status == 200

    async def _json(self, path: str, timeout: float = 30) -> dict[str, Any]:
        status, raw = await self._try(path, timeout=timeout)
        with contextlib.suppress(ValueError):
            if status == 200 and isinstance(data := json.loads(raw), dict):
                return data
        return {}

    async def _try(
        self, path: str, payload: Body | None = None, timeout: float = 30
    ) -> tuple[int | None, bytes]:
        try:
            return await self._send(path, payload, timeout)
        except RequestError:
            return None, b""

    async def _send(self, path: str, payload: Body | None, timeout: float) -> tuple[int, bytes]:
        url = self._root.with_path(self._root.path.rstrip("/") + path).with_query(self._root.query)
        data = None if payload is None else aiohttp.BytesPayload(json.dumps(payload).encode())
        try:
            async with self._http.request(
                "GET" if payload is None else "POST",
                url,
                data=data,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=30),
                allow_redirects=False,
            ) as response:
                self.refused_since = None
                return response.status, await _read(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, aiohttp.ClientConnectorError):
                self.refused_since = self.refused_since or time.monotonic()
            raise RequestError(secrets.hide(f"{type(error).__name__}: {error}")) from error


async def _read(response: aiohttp.ClientResponse) -> bytes:
    raw = bytearray()
    async for chunk in response.content.iter_any():
        raw += chunk
        if max(len(raw), response.content_length or 0) > MAX_REPLY_BYTES:
            raise _TooLargeError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(raw)
