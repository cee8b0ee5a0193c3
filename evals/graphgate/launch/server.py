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
_POLL_SECONDS = 0.1
# After a crash: for the rest of its traceback, for the other processes to log theirs, and for a
# cause that is more than the echo of another's death.
_TRACEBACK_SECONDS = 0.5
_OTHERS_SECONDS = 3
_ECHO_SECONDS = 10
_CRASHED = "crashed"
_REFUSED_SECONDS = 2  # less than a request's retries take, so that death is the reason given
# A server with no counters can't show that a long answer is under way. It gets this many stall
# timeouts to finish one, as long as it responds at all.
_TIMEOUTS_WITHOUT_COUNTERS = 6


def _listeners(port: int) -> list[int | None]:
    """Return the ids of the processes that listen on a port, with None for another user's."""
    pids = []
    for socket in psutil.net_connections("tcp"):
        if socket.status == psutil.CONN_LISTEN and socket.laddr[1:] == (port,):
            pids.append(socket.pid)
    return pids


class Server:
    """A client, with the processes behind it if graphgate started them."""

    def __init__(self, client: Client, stall_timeout: float, port: int = 0) -> None:
        self.client = client
        self.port = port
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
        """Return the process that reads the prompt."""
        return next(iter(self.trees.values()), None)

    def processes(self) -> list[psutil.Process]:
        processes = []
        for tree in self.trees.values():
            processes += tree.processes()
        return processes

    async def wait_ready(self, model: str, timeout: float, *, may_detach: bool) -> None:
        """Wait until a real generation has succeeded, on the server that we started.

        With `may_detach` (a container, say) the listener need not be our descendant, only new.
        """
        try:
            async with asyncio.timeout(timeout):
                await self._race(self._first_generation(model, may_detach), self._watch_life())
        except TimeoutError:
            raise self._failure(f"was not ready after {timeout:g} s") from None

    async def _first_generation(self, model: str, may_detach: bool) -> None:
        """Ask until the server gives an answer. A 503 means that it is still warming up."""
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
                        failure.is_crash = error.is_crash and not failure.misfit
                        raise failure from error
            pause = min(1, pause * 1.3)
            await asyncio.sleep(pause)

    def _check_listener(self, tree: Tree, may_detach: bool) -> None:
        """Raise ServerError if what listens on the port is not the server that we started."""
        ours = {process.pid for process in self.processes()}
        for pid in _listeners(self.port):
            if pid not in ours and (not may_detach or (pid and tree.is_older(pid))):
                port = self.port
                self.port = 0  # not ours to wait for either
                raise ServerError(f"port {port} was taken by a process that we did not start")

    async def accept_length(self) -> float | None:
        """Return the server's own running figure for draft acceptance, as of now."""
        return (await self.client.connect(self.info.model)).accept_length

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work, unless the server dies or stalls first. Then raise ServerError."""
        self.client.refused_since = None
        return await self._race(work, self._watch_life(serving=True), self._watch_progress())

    async def _race(self, work: Coroutine[Any, Any, T], *watches: Coroutine[Any, Any, T]) -> T:
        """Return the work's result, unless one of the watches raises first."""
        tasks = [asyncio.ensure_future(job) for job in (work, *watches)]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return next(task for task in tasks if task.done()).result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch_life(self, serving: bool = False) -> NoReturn:
        """Raise ServerError once a process dies, or a serving server refuses connections."""
        while True:
            if self._note_deaths():
                raise await self._first_death()
            refused = self.client.refused_since
            if serving and refused and time.monotonic() - refused > _REFUSED_SECONDS:
                raise self._failure("stopped accepting connections")
            await asyncio.sleep(_POLL_SECONDS)

    def _note_deaths(self) -> bool:
        """Note which processes have died, by their logs and exits, and say whether any has.

        Health checks go on passing for a while, and a parent can outlive its scheduler.
        """
        for name, tree in self.trees.items():
            ending = tree.ending
            new = tree.output(self._log_read[name])
            self._log_read[name] += len(new)
            # The log comes first, so that one crash has one name, however soon the process ends.
            if logs.says_it_is_dying(new.decode(errors="replace")):
                self._dead.setdefault(name, _CRASHED)
            elif ending:
                self._dead.setdefault(name, ending)
        return bool(self._dead)

    async def _first_death(self) -> ServerError:
        """Return the error of the process that died first.

        Its death makes others crash, and theirs may show before its own.
        """
        is_alone = len(self.trees) == 1
        if _CRASHED in self._dead.values():
            await asyncio.sleep(_TRACEBACK_SECONDS if is_alone else _OTHERS_SECONDS)
        await wait_until(lambda: is_alone or bool(self._dead_of_own_cause()), _ECHO_SECONDS)
        # One that was killed comes before one that raised, which may have been at its loss.
        name = min(self._dead_of_own_cause() or self._dead, key=self._has_raised)
        failure = self._failure(self._dead[name], name=name)
        if not failure.misfit:
            failure.is_crash = logs.is_crash(self._cause(name) or "", self._dead[name])
        return failure

    def _dead_of_own_cause(self) -> list[str]:
        """Name the processes that have died by now, but for those that only lost another."""
        self._note_deaths()
        return [name for name in self._dead if not logs.is_echo(self._cause(name) or "")]

    def _has_raised(self, name: str) -> bool:
        return self._dead.get(name) == _CRASHED and logs.is_exception(self._cause(name) or "")

    async def _watch_progress(self) -> NoReturn:
        """Raise StalledError once no reply has come for too long, and the counters stand still."""
        started = time.monotonic()
        last_move = started
        counters = None
        interval = self._stall_timeout / 5
        while True:
            await asyncio.sleep(interval)
            last_move = max(last_move, self.client.last_reply)
            if time.monotonic() - last_move < interval:
                continue
            earlier_counters = counters
            counters = await self.client.counters()
            if counters is None and await self.client.responds():
                last_move = time.monotonic()
                limit = _TIMEOUTS_WITHOUT_COUNTERS * self._stall_timeout
                if last_move - max(started, self.client.last_reply) >= limit:
                    what = f"finished no answer for {limit:g} s, and has no /v1/loads to watch"
                    raise self._failure(what, StalledError)
            elif counters is not None and counters != earlier_counters:
                last_move = time.monotonic()
            elif time.monotonic() - last_move >= self._stall_timeout:
                raise self._failure(f"made no progress for {self._stall_timeout:g} s", StalledError)

    def _cause(self, name: str) -> str | None:
        """Return the first error in a process's log, or else its last line if it has ended."""
        tree = self.trees[name]
        lines = tree.lines()
        cause = logs.first_cause(lines)
        if cause or not tree.ending:
            return cause
        return next((line for line in reversed(lines) if line.strip()), None)

    def _failure(
        self, what: str, kind: type[ServerError] = ServerError, name: str | None = None
    ) -> ServerError:
        """Make the error that says what the server did, with the cause from a process's log.

        Unless a process is named, that is the first whose log has a cause.
        """
        if name is None:
            name = next(filter(self._cause, self.trees), None)
        if name is None:
            return kind(f"the server {what}")
        who = "the server" if name == "server" else f"the server's {name}"
        cause = self._cause(name)
        if cause:
            error = kind(f"{who} {what}: {cause.strip()[:500]}", logs.shortage(cause))
        else:
            error = kind(f"{who} {what}")
        error.misfit = logs.first_misfit(self.trees[name].lines())
        if self.trees[name] is not self.tree:
            error.process = name
        return error

    async def stop(self, *, gently: bool = False) -> None:
        try:
            await asyncio.gather(*(tree.stop(gently=gently) for tree in self.trees.values()))
        finally:
            await self.client.close()

    async def port_released(self, timeout: float = 30) -> None:
        """Wait for the port, which a container can hold after its command is gone."""
        if self.tree:
            await wait_until(lambda: not _listeners(self.port), timeout)
