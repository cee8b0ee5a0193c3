"""SGLang's HTTP endpoints."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import Collection, Mapping
from typing import Any

import aiohttp
from pydantic import BaseModel
from yarl import URL

from graphgate.common import secrets
from graphgate.engine import metrics, replies
from graphgate.engine.description import CHAT, Description
from graphgate.engine.metrics import Metrics
from graphgate.engine.replies import Body, OrNone, Reply
from graphgate.engine.server_info import Models, ServerInfo
from graphgate.errors import RequestError

MAX_REPLY_BYTES = 64 * 2**20
BACKOFF_SECONDS = (0.5, 1, 2)  # one entry for each retry
_LONGEST_ANSWER_SECONDS = 4 * 3600
_NEW_CAP = "max_completion_tokens"  # some servers refuse `max_tokens`, and ask for this
_VLLM_INFO_KEYS = {"vllm_config", "vllm_env", "system_env"}


class _TooLargeError(RequestError):
    pass


class _Load(BaseModel):
    num_used_tokens: Any = None
    total_prefill_uncached_tokens: Any = None
    decode_moments: Any = None


class _Loads(BaseModel):
    loads: OrNone[list[_Load]] = None


class Client:
    """A client of one server. Proxy variables apply only if that is on another machine."""

    def __init__(
        self, base_url: str, api_key: str | None = None, workers: Mapping[str, str] | None = None
    ) -> None:
        """Open an HTTP session with the server at `base_url`.

        `workers` has the URLs, by role, behind a router that hides all but their replies.
        """
        url = URL(base_url)
        self._root = url.with_path(url.path.rstrip("/").removesuffix("/v1")).with_query(url.query)
        self._workers = {"": self._root}
        if workers:
            self._workers = {role: URL(address) for role, address in workers.items()}
        headers = {"Content-Type": "application/json"}
        if api_key and not url.user:
            headers["Authorization"] = f"Bearer {api_key}"
        is_loopback = url.host in ("localhost", "::1") or str(url.host).startswith("127.")
        self._http = aiohttp.ClientSession(
            headers=headers,
            # SGLang drops idle connections after 5 s, and reusing one of those costs a retry.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            trust_env=not (workers or is_loopback),
        )
        self._to_abort: list[str] = []
        self.model = "default"  # with the variant's adapter, if it has one
        self._base_model = self.model
        self._cap = "max_tokens"  # the name under which this server takes the limit on tokens
        self._is_ours = workers is not None  # we launched it, so it is SGLang whatever it says
        self.unsent: Collection[str] = ()  # fields that this server may not know
        self.adapter: str | None = None  # SGLang takes it after the model's name
        self.description = Description()  # until `read_description` is called
        self.sent_fields: set[str] = set()  # those of all chat requests so far
        self.last_reply = time.monotonic()
        self.refused_since: float | None = None  # since when connections have been refused

    async def close(self) -> None:
        await self._http.close()

    async def chat(
        self, body: Body, *, abortable: bool = False, retry: bool = True, keep: Collection[str] = ()
    ) -> Reply:
        """Ask once, and again only if the request itself failed. Raises RequestError.

        Cancelling drops the connection, which SGLang notices within 4 s. With `abortable`, the
        request carries an id, so that `abort_cancelled` can free its slot at once.
        `keep` has the fields that the user has set, which go to any server.
        """
        body = {key: value for key, value in body.items() if key in keep or key not in self.unsent}
        abortable &= "rid" not in self.unsent
        pauses = BACKOFF_SECONDS if retry else ()
        retries = 0
        while True:
            request_id = uuid.uuid4().hex if abortable else None
            try:
                reply = await self._chat_once(body, request_id)
            except RequestError as error:
                error.retries = retries
                if self.unsent and _NEW_CAP in str(error) and self._cap != _NEW_CAP:
                    self._cap = _NEW_CAP
                    continue
                if error.refusal or isinstance(error, _TooLargeError) or retries == len(pauses):
                    raise
                await asyncio.sleep(pauses[retries])
                retries += 1
            else:
                reply.retries = retries
                self.last_reply = time.monotonic()
                return reply

    async def _chat_once(self, body: Body, request_id: str | None) -> Reply:
        """Send one chat request. If it is cancelled, keep its id for `abort_cancelled`."""
        payload = {"model": self.model, **body}
        if request_id:
            payload["rid"] = request_id
        if "max_tokens" in payload:
            payload[self._cap] = payload.pop("max_tokens")
        try:
            status, raw = await self.post(CHAT, payload)
        except asyncio.CancelledError:
            if request_id:
                self._to_abort.append(request_id)
            raise
        return replies.parse(status, raw)

    async def post(self, path: str, body: Body) -> tuple[int, bytes]:
        """Send a body as it is, and return the status and the reply. Raises RequestError."""
        if path == CHAT:
            self.sent_fields.update(body)
        return await self._send(path, body, _LONGEST_ANSWER_SECONDS)

    async def read_description(self) -> None:
        """Learn which paths and fields the server describes. That takes SGLang about a second."""
        first_worker = next(iter(self._workers.values()))
        self.description = Description.of_openapi(await self._json(first_worker, "/openapi.json"))
        if len(self._workers) > 1:
            self.description = self.description.of_chat_alone()

    async def abort_cancelled(self) -> None:
        """Tell the server to drop each abortable request that was cancelled since the last call."""
        request_ids = self._to_abort
        self._to_abort = []
        aborts = [self._each("/abort_request", {"rid": rid}, timeout=2) for rid in request_ids]
        await asyncio.gather(*aborts)

    async def flush(self) -> None:
        """Empty the prefix cache, and give the allocator's cache back to the device."""
        await self._each("/flush_cache", {})

    async def health(self) -> int | None:
        """Return the workers' worst status for a one-token generation.

        It is 503 during warm-up, and None if a worker does not answer.
        """
        statuses = [status for status, _ in await self._each("/health_generate", timeout=25)]
        if None in statuses:
            return None
        return max(status for status in statuses if status)

    async def is_up(self, url: str) -> bool:
        """Say whether another process of the same server, at this URL, is healthy."""
        status, _ = await self._try("/health", timeout=25, root=URL(url))
        return status == 200

    async def connect(self, expected_model: str) -> ServerInfo:
        """Learn which name the server answers under, and how it is set up."""
        first_role, *other_roles = self._workers
        info = await self._info(self._workers[first_role], expected_model)
        for role in other_roles:
            info.others[role] = await self._info(self._workers[role], info.model)
        info.is_sglang |= self._is_ours
        self.unsent = () if info.is_sglang else replies.SGLANGS_OWN
        self._base_model = info.model
        self.model = self.model_with(self.adapter)
        return info

    def model_with(self, adapter: str | None) -> str:
        """Return the name under which the server answers with this adapter, or with none."""
        if adapter:
            return f"{self._base_model}:{adapter}"
        return self._base_model

    async def _info(self, root: URL, model: str) -> ServerInfo:
        """Ask one worker about itself. If it lists models and not this one, take its first."""
        models = Models.model_validate(await self._json(root, "/v1/models")).data or []
        contexts = {listed.id: listed.max_model_len for listed in models}
        if contexts and model not in contexts:
            model = models[0].id
        resolved = await self._json(root, "/server_info")
        if not resolved:
            resolved = await self._json(root, "/get_server_info")
        about = resolved | await self._json(root, "/model_info")
        # vLLM may have a /server_info too. A gateway may pass on nothing but the list of models.
        describes_itself = bool(about.keys() - _VLLM_INFO_KEYS)
        lists_sglang = any(listed.owned_by == "sglang" for listed in models)
        derived: dict[str, Any] = {
            "resolved": resolved,
            "is_sglang": describes_itself or lists_sglang,
            "listed": list(contexts),
            "model": model,
            "model_context": contexts.get(model),
            "others": {},
        }
        return ServerInfo.model_validate(about | derived)

    async def metrics(self) -> Metrics | None:
        """Read the counters of all workers. Return None without `--enable-metrics`."""
        pages = [raw for status, raw in await self._each("/metrics") if status == 200]
        if not pages:
            return None
        return metrics.parse(b"\n".join(pages).decode(errors="replace"))

    async def counters(self) -> list[_Load] | None:
        """Read figures that change while the server generates, or None if it publishes none."""
        loads: list[_Load] = []
        for root in self._workers.values():
            answer = await self._json(root, "/v1/loads", timeout=5)
            loads += _Loads.model_validate(answer).loads or []
        return loads or None

    async def responds(self) -> bool:
        """Say whether the server can generate a token."""
        status = await self.health()
        if status == 404:  # a gateway that passes on nothing but /v1
            hello = {"model": self.model, **replies.HELLO}
            status, _ = await self._try("/v1/chat/completions", hello)
        return status == 200

    async def _each(
        self, path: str, payload: Body | None = None, timeout: float = 30
    ) -> list[tuple[int | None, bytes]]:
        """Send the same request to every worker at once, and return what `_try` gives for each."""
        roots = self._workers.values()
        return await asyncio.gather(*(self._try(path, payload, timeout, root) for root in roots))

    async def _json(self, root: URL, path: str, timeout: float = 30) -> dict[str, Any]:
        """Get a JSON object. Any other answer, or none, gives an empty one."""
        status, raw = await self._try(path, timeout=timeout, root=root)
        if status != 200:
            return {}
        with contextlib.suppress(ValueError, RecursionError):
            data = json.loads(raw)
            if isinstance(data, dict):
                return data
        return {}

    async def _try(
        self, path: str, payload: Body | None = None, timeout: float = 30, root: URL | None = None
    ) -> tuple[int | None, bytes]:
        """Send a request as `_send` does, but give a status of None if it fails."""
        try:
            return await self._send(path, payload, timeout, root)
        except RequestError:
            return None, b""

    async def _send(
        self, path: str, payload: Body | None, timeout: float, root: URL | None = None
    ) -> tuple[int, bytes]:
        """POST the payload, or GET without one, and return the status and the body.

        Raises RequestError if no whole reply comes.
        """
        root = root or self._root
        url = root.with_path(root.path.rstrip("/") + path).with_query(root.query)
        method = "GET"
        data = None
        if payload is not None:
            method = "POST"
            data = aiohttp.BytesPayload(json.dumps(payload).encode())
        try:
            async with self._http.request(
                method,
                url,
                data=data,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=30),
                allow_redirects=False,
            ) as response:
                self.refused_since = None
                return response.status, await _read(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, aiohttp.ClientConnectorError) and not self.refused_since:
                self.refused_since = time.monotonic()
            raise RequestError(secrets.hide(f"{type(error).__name__}: {error}")) from error


async def _read(response: aiohttp.ClientResponse) -> bytes:
    """Read a reply's body, and give up as soon as it is known to be over the limit."""
    raw = bytearray()
    async for chunk in response.content.iter_any():
        raw += chunk
        if max(len(raw), response.content_length or 0) > MAX_REPLY_BYTES:
            raise _TooLargeError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(raw)
