"""A server to ask: ours or someone else's. Knows when it is ready, dead or stuck."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine, Mapping
from typing import Any, NoReturn, TypeVar

import psutil

from graphgate.engine import logs, replies
from graphgate.engine.client import Client
from graphgate.engine.server_info import ServerInfo
from graphgate.errors import RequestError, ServerError, StalledError
from graphgate.launch.process import Tree, wait_until

T = TypeVar("T")
_POLL_SECONDS, _OTHERS_SECONDS, _ECHO_SECONDS = 0.1, 3, 10
_CRASHED = "crashed"
_REFUSED_SECONDS = 2  # less than a request's retries take, so that death is the reason given
# A server with no counters can't show that a long answer is under way. It gets this many stall
# timeouts to finish one, as long as it responds at all.
_TIMEOUTS_WITHOUT_COUNTERS = 6


def _listeners(port: int) -> list[int | None]:
    sockets = psutil.net_connections("tcp")
    return [s.pid for s in sockets if s.status == psutil.CONN_LISTEN and s.laddr[1:] == (port,)]


class Server:
    def __init__(self, client: Client, stall_timeout: float, port: int = 0) -> None:
        self.client, self.port = client, port
        self.trees: dict[str, Tree] = {}  # its processes by name, if we started them
        self.helpers: list[str] = []  # the URLs of those that must be up, beside its workers
        self.info = ServerInfo()
        self.env: Mapping[str, str] = {}  # the variables that it was launched with
        self.devices: list[int] = []  # the GPUs that it took
        self._stall_timeout = stall_timeout
        self._log_read: Counter[str] = Counter()
        self._dead: dict[str, str] = {}  # how each ended, in the order in which that was seen

    @property
    def tree(self) -> Tree | None:
        """The process that reads the prompt."""
        return next(iter(self.trees.values()), None)

    def processes(self) -> list[psutil.Process]:
        return [process for tree in self.trees.values() for process in tree.processes()]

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
        for url in self.helpers:
            while not await self.client.is_up(url):
                await asyncio.sleep(0.3)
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
                        failure = self._failure(f"failed its first request ({error})")
                        failure.is_crash = error.is_crash
                        raise failure from error
            await asyncio.sleep(pause := min(1, pause * 1.3))

    def _check_listener(self, tree: Tree, may_detach: bool) -> None:
        ours = {process.pid for process in self.processes()}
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
            if self._note_deaths():
                raise await self._first_death()
            refused = self.client.refused_since
            if serving and refused and time.monotonic() - refused > _REFUSED_SECONDS:
                raise self._failure("stopped accepting connections")
            await asyncio.sleep(_POLL_SECONDS)

    def _note_deaths(self) -> bool:
        """Health checks go on passing for a while, and a parent can outlive its scheduler."""
        for name, tree in self.trees.items():
            ending, new = tree.ending, tree.output(self._log_read[name])
            self._log_read[name] += len(new)
            # The log comes first, so that one crash has one name, however soon the process ends.
            if logs.says_it_is_dying(new.decode(errors="replace")):
                self._dead.setdefault(name, _CRASHED)
            elif ending:
                self._dead.setdefault(name, ending)
        return bool(self._dead)

    async def _first_death(self) -> ServerError:
        """The death of one process makes others crash, and theirs may show before its own."""
        if _CRASHED in self._dead.values():  # for the rest of the traceback, and for the others
            await asyncio.sleep(0.5 if len(self.trees) == 1 else _OTHERS_SECONDS)

        def causes() -> list[str]:
            self._note_deaths()
            return [name for name in self._dead if not logs.is_echo(self._cause(name) or "")]

        await wait_until(lambda: len(self.trees) == 1 or bool(causes()), _ECHO_SECONDS)
        name = min(causes() or self._dead, key=self._has_raised)
        failure = self._failure(self._dead[name], name=name)
        failure.is_crash = logs.is_crash(self._cause(name) or "", self._dead[name])
        return failure

    def _has_raised(self, name: str) -> bool:
        return self._dead.get(name) == _CRASHED and logs.is_exception(self._cause(name) or "")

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

    def _cause(self, name: str) -> str | None:
        lines = self.trees[name].lines()
        last = next((line for line in reversed(lines) if line.strip()), None)
        return logs.first_cause(lines) or (last if self.trees[name].ending else None)

    def _failure(
        self, what: str, kind: type[ServerError] = ServerError, name: str | None = None
    ) -> ServerError:
        """Unless a process is named, the cause is that of the first whose log has one."""
        first = next(iter(self.trees), None)
        name = name or next(filter(self._cause, self.trees), None)
        who = f"the server's {name}" if name and name != "server" else "the server"
        if name and (cause := self._cause(name)):
            message = f"{who} {what}: {cause.strip()[:500]}"
            error = kind(message, logs.shortage(cause))
        else:
            error = kind(f"{who} {what}")
        error.process = name if name != first else None
        return error

    async def stop(self, *, gently: bool = False) -> None:
        try:
            await asyncio.gather(*(tree.stop(gently=gently) for tree in self.trees.values()))
        finally:
            await self.client.close()

    async def port_released(self, timeout: float = 30) -> None:
        """A container can hold the port for a while after the command that started it is gone."""
        if self.tree:
            await wait_until(lambda: not _listeners(self.port), timeout)
