"""SGLang's HTTP endpoints."""

import asyncio
import contextlib
import json
import time
import uuid
from typing import Any

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from graphgate import secrets
from graphgate.engine import replies
from graphgate.engine.replies import Body, Reply
from graphgate.engine.settings import ServerInfo
from graphgate.errors import RequestError

MAX_REPLY_BYTES = 64 * 2**20
BACKOFF_SECONDS = (0.5, 1, 2)  # one entry for each retry
_LONGEST_ANSWER_SECONDS = 4 * 3600
_NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)


class _TooLargeError(RequestError):
    pass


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
        except _NETWORK_ERRORS as error:
            raise RequestError(secrets.hide(f"{type(error).__name__}: {error}")) from error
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
        served = {m.get("id"): m for m in (await self._json("/v1/models")).get("data") or []}
        self.model = (
            expected_model if expected_model in served else next(iter(served), expected_model)
        )
        return ServerInfo(
            self.model,
            await self._json("/server_info") or await self._json("/get_server_info"),
            await self._json("/model_info"),
            served.get(self.model, {}).get("max_model_len"),
        )

    async def prefill_passes(self) -> tuple[int, int] | None:
        """Prefill batches so far, in a graph and eager. None without `--enable-metrics`."""
        status, raw = await self._try("/metrics")
        if status != 200:
            return None
        lines = [line for line in raw.decode().splitlines() if "cuda_graph_passes_total" in line]
        samples = [s for f in text_string_to_metric_families("\n".join(lines)) for s in f.samples]
        graph, eager = (
            int(sum(sample.value for sample in samples if sample.labels.get("mode") == mode))
            for mode in ("prefill_cuda_graph", "prefill_none")
        )
        return graph, eager

    async def work_done(self) -> object:
        """A value that changes while the server generates, and None when it is not generating."""
        counters = ("num_used_tokens", "total_prefill_uncached_tokens", "decode_moments")
        if loads := (await self._json("/v1/loads", timeout=5)).get("loads"):
            return [[rank.get(counter) for counter in counters] for rank in loads]
        if (status := await self.health()) == 404:  # a gateway that passes on nothing but /v1
            status, _ = await self._try(
                "/v1/chat/completions", {"model": self.model, **replies.HELLO}
            )
        return time.monotonic() if status == 200 else None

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
        except (*_NETWORK_ERRORS, _TooLargeError):
            return None, b""

    async def _send(self, path: str, payload: Body | None, timeout: float) -> tuple[int, bytes]:
        url = self._root.with_path(self._root.path.rstrip("/") + path).with_query(self._root.query)
        try:
            async with self._http.request(
                "GET" if payload is None else "POST",
                url,
                data=None
                if payload is None
                else aiohttp.BytesPayload(json.dumps(payload).encode()),
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=30),
                allow_redirects=False,
            ) as response:
                self.refused_since = None
                return response.status, await _read(response)
        except aiohttp.ClientConnectorError:
            self.refused_since = self.refused_since or time.monotonic()
            raise


async def _read(response: aiohttp.ClientResponse) -> bytes:
    raw = bytearray()
    async for chunk in response.content.iter_any():
        raw += chunk
        if max(len(raw), response.content_length or 0) > MAX_REPLY_BYTES:
            raise _TooLargeError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(raw)
