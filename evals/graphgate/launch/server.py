"""A server to ask: ours or someone else's. Knows when it is ready, dead or stuck."""

import asyncio
import time
from collections.abc import Coroutine, Mapping
from typing import Any, NoReturn, TypeVar

import psutil

from graphgate.engine import logs, replies
from graphgate.engine.client import Client
from graphgate.engine.server_info import ServerInfo
from graphgate.errors import RequestError, ServerError, StalledError
from graphgate.launch.process import Tree, wait_until

T = TypeVar("T")
_POLL_SECONDS = 0.1
_REFUSED_SECONDS = 2  # less than a request's retries take, so that death is the reason given
# A server with no counters can't show that a long answer is under way. It gets this many stall
# timeouts to finish one, as long as it responds at all.
_TIMEOUTS_WITHOUT_COUNTERS = 6


def _listeners(port: int) -> list[int | None]:
    sockets = psutil.net_connections("tcp")
    return [s.pid for s in sockets if s.status == psutil.CONN_LISTEN and s.laddr[1:] == (port,)]


class Server:
    def __init__(
        self, client: Client, stall_timeout: float, tree: Tree | None = None, port: int = 0
    ) -> None:
        self.client, self.tree, self.port = client, tree, port
        self.info = ServerInfo()
        self.env: Mapping[str, str] = {}  # the variables that it was launched with
        self.devices: list[int] = []  # the GPUs that it took
        self._stall_timeout = stall_timeout
        self._log_read = 0

    async def wait_ready(self, model: str, timeout: float, *, may_detach: bool) -> None:
        """Ready means that a real generation succeeded, on the server that we started.

        With `may_detach` (a container, say) the listener need not be our descendant, only new.
        """
        try:
            async with asyncio.timeout(timeout):
                await self._race(self._first_generation(model, may_detach), self._watch_life())
        except TimeoutError:
            raise self._failure(f"was not ready after {timeout:g} s") from None

    async def _first_generation(self, model: str, may_detach: bool) -> None:
        pause = 0.05
        while True:
            status = await self.client.health()
            if status is None and not self.tree:
                raise ServerError("nothing answers at the base URL")
            if status is not None and self.tree:
                self._check_listener(self.tree, may_detach)
            if status is not None and status < 500:
                self.info = await self.client.connect(model)
                try:
                    await self.client.chat(replies.HELLO)
                    return
                except RequestError as error:
                    if error.status != 503:
                        raise self._failure(f"failed its first request ({error})") from error
            await asyncio.sleep(pause := min(1, pause * 1.3))

    def _check_listener(self, tree: Tree, may_detach: bool) -> None:
        ours = {process.pid for process in tree.processes()}
        for pid in _listeners(self.port):
            if pid not in ours and (not may_detach or (pid and tree.is_older(pid))):
                port, self.port = self.port, 0  # not ours to wait for either
                raise ServerError(f"port {port} was taken by a process that we did not start")

    async def accept_length(self) -> float | None:
        """Its own running figure for draft acceptance, as of now."""
        return (await self.client.connect(self.info.model)).accept_length

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work, unless the server dies or stalls first. Then raise ServerError."""
        self.client.refused_since = None
        return await self._race(work, self._watch_life(serving=True), self._watch_progress())

    async def _race(self, work: Coroutine[Any, Any, T], *watches: Coroutine[Any, Any, T]) -> T:
        tasks = [asyncio.ensure_future(job) for job in (work, *watches)]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return next(task for task in tasks if task.done()).result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch_life(self, serving: bool = False) -> NoReturn:
        while True:
            ending = self.tree and self.tree.ending
            # The log comes first, so that one crash has one name, however soon the process ends.
            if self.tree and self._logged_its_death(self.tree):
                await asyncio.sleep(0.5)  # for the rest of the traceback
                raise self._failure("crashed")
            if ending:
                raise self._failure(ending)
            refused = self.client.refused_since
            if serving and refused and time.monotonic() - refused > _REFUSED_SECONDS:
                raise self._failure("stopped accepting connections")
            await asyncio.sleep(_POLL_SECONDS)

    def _logged_its_death(self, tree: Tree) -> bool:
        """SGLang's parent process can outlive a crashed scheduler by many seconds."""
        new = tree.output(self._log_read)
        self._log_read += len(new)
        return logs.says_it_is_dying(new.decode(errors="replace"))

    async def _watch_progress(self) -> NoReturn:
        """No reply for a long time is fine, as long as the server's counters still move."""
        moved = started = time.monotonic()
        seen = None
        while True:
            await asyncio.sleep(self._stall_timeout / 5)
            moved = max(moved, self.client.last_reply)
            if time.monotonic() - moved < self._stall_timeout / 5:
                continue
            before, seen = seen, await self.client.counters()
            if seen is None and await self.client.responds():
                moved, limit = time.monotonic(), _TIMEOUTS_WITHOUT_COUNTERS * self._stall_timeout
                if moved - max(started, self.client.last_reply) >= limit:
                    what = f"finished no answer for {limit:g} s, and has no /v1/loads to watch"
                    raise self._failure(what, StalledError)
            elif seen is not None and seen != before:
                moved = time.monotonic()
            elif time.monotonic() - moved >= self._stall_timeout:
                raise self._failure(f"made no progress for {self._stall_timeout:g} s", StalledError)

    def _failure(self, what: str, kind: type[ServerError] = ServerError) -> ServerError:
        lines = self.tree.lines() if self.tree else []
        cause = logs.first_cause(lines)
        if not cause and self.tree and self.tree.ending:
            cause = next((line for line in reversed(lines) if line.strip()), None)
        if not cause:
            return kind(f"the server {what}")
        message = f"the server {what}: {cause.strip()[:500]}"
        return kind(message, logs.shortage(cause), logs.is_exception(cause))

    async def stop(self, *, gently: bool = False) -> None:
        try:
            if self.tree:
                await self.tree.stop(gently=gently)
        finally:
            await self.client.close()

    async def port_released(self, timeout: float = 30) -> None:
        """A container can hold the port for a while after the command that started it is gone."""
        if self.tree:
            await wait_until(lambda: not _listeners(self.port), timeout)
