"""Runs a command, and everything that it spawns, under a supervisor."""

import asyncio
import contextlib
import json
import os
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from graphgate.common import secrets
from graphgate.engine import logs, packages, tiers
from graphgate.launch.forks import FORKS
from graphgate.launch.supervisor import GRACE_SECONDS

GENTLE_SECONDS = 60  # as long as SGLang's own tests wait for a server to end by itself


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Return our variables with a variant's on top, fit for a process in another working folder."""
    env = dict(os.environ)
    python_path = _python_path(extra)
    if python_path:
        extra = {**extra, "PYTHONPATH": python_path}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # without cached bytecode, SGLang starts 3x slower
    for name in ("no_proxy", "NO_PROXY"):  # SGLang warms up by calling itself over HTTP
        hosts = ["127.0.0.1", "localhost"]
        if env.get(name):
            hosts.insert(0, env[name])
        env[name] = ",".join(hosts)
    # SGLang builds kernels with a bare `ninja`, which pip puts beside the interpreter.
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    return env | {"PYTHONUNBUFFERED": "1"} | dict(extra)


def _python_path(extra: Mapping[str, str]) -> str:
    """Put a variant's PYTHONPATH in front of ours, which may be what selects an SGLang checkout."""
    entries = []
    if extra.get("PYTHONPATH"):
        entries.append(extra["PYTHONPATH"])
    for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        if entry:
            entries.append(str(Path(entry).absolute()))
    return os.pathsep.join(entries)


async def wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    """Wait for a condition, and say whether it came true within `timeout` seconds."""
    for _ in range(int(timeout / 0.2)):
        if condition():
            return True
        await asyncio.sleep(0.2)
    return condition()


def warm_up(supplied: Path | None) -> socket.socket:
    """Start the fork server, for CPU servers and tools that have these supplied packages."""
    return FORKS.start(environment(packages.over(supplied, {})))


async def _new_supervisor(
    env: Mapping[str, str], *, forked: bool
) -> tuple[int, asyncio.StreamReader, asyncio.StreamWriter]:
    """Start a supervisor, and return its process id and the streams from it and to it."""
    ours, theirs = socket.socketpair()
    with theirs:
        if forked:
            with contextlib.suppress(OSError):
                socket.send_fds(warm_up(packages.supplied_in(env)), [b"!"], [theirs.fileno()])
        else:
            command = sys.executable, "-P", "-m", "graphgate.launch.supervisor"
            await asyncio.create_subprocess_exec(
                *command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    try:
        return int(await reader.readline()), reader, writer
    except BaseException as error:
        writer.close()
        if forked and isinstance(error, ValueError):  # an import killed the fork server
            return await _new_supervisor(env, forked=False)
        raise


@dataclass(frozen=True)
class Output:
    """What a command that has ended left behind."""

    lines: list[str]  # those that are not blank
    cause: str  # why it ended, for a caller that finds its work undone


async def run_to_end(command: list[str], env: Mapping[str, str], cwd: Path | None = None) -> Output:
    """Run a command until it ends, and return what it printed."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = await Tree.start(command, env, Path(scratch, "log"), cwd)
        try:
            await tree.wait()
        finally:
            await tree.stop()
        printed = [line for line in tree.lines() if line.strip()]
        return Output(printed, logs.why_it_ended(printed, tree.ending or "was killed"))


class Tree:
    """The processes of one launch, and the connection to their supervisor."""

    def __init__(
        self, pid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, log: Path
    ) -> None:
        self._handle = psutil.Process(pid)  # the supervisor
        self._orders = writer
        self._log = log
        self._ending = asyncio.ensure_future(_last_words(reader.readline()))
        self._gone = asyncio.ensure_future(self._until_gone(reader))
        self._seen: set[psutil.Process] = set()  # each knows its start time, so no id is mistaken
        self._census = asyncio.ensure_future(self._keep_count())

    @classmethod
    async def start(
        cls, command: list[str], env: Mapping[str, str], log: Path, cwd: Path | None = None
    ) -> "Tree":
        """Start a command under a new supervisor, which writes its output to `log`."""
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(b"")
        pid, reader, writer = await _new_supervisor(env, forked=FORKS.suits(command, env))
        tree = cls(pid, reader, writer, log)
        orders = {
            "command": command,
            "env": environment(env),
            "cwd": str(cwd or Path.cwd()),
            "log": str(log.absolute()),
            "secrets": secrets.known(),
            "folders": tiers.folders_needed_by(command),
        }
        tree._orders.write(json.dumps(orders).encode() + b"\n")
        return tree

    async def _until_gone(self, reader: asyncio.StreamReader) -> None:
        """Wait until the supervisor has cleaned up and closed the connection."""
        await self.wait()
        await _last_words(reader.read())

    @property
    def ending(self) -> str | None:
        """Say how the command ended, or return None while it runs."""
        if not self._ending.done():
            return None
        return self._ending.result().decode().strip() or "was killed"

    async def wait(self) -> None:
        await asyncio.shield(self._ending)

    def output(self, skip: int = 0) -> bytes:
        """Return what this launch has logged, past the first `skip` bytes."""
        with self._log.open("rb") as file:
            file.seek(skip)
            return file.read()

    def lines(self, skip: int = 0) -> list[str]:
        return self.output(skip).decode(errors="replace").split("\n")

    def processes(self) -> list[psutil.Process]:
        """Return the processes that are now below the supervisor, and remember them for `stop`."""
        descendants = _descendants(self._handle)
        self._seen.update(descendants)
        return descendants

    async def _keep_count(self) -> None:
        """Note the launch's processes twice a second, until the command ends.

        If the supervisor is killed, its orphans can be found only by having been seen.
        """
        while not self._ending.done():
            self.processes()
            await asyncio.sleep(0.5)

    def is_older(self, pid: int) -> bool:
        """Say whether a process was there before this launch."""
        try:
            return psutil.Process(pid).create_time() < self._handle.create_time()
        except psutil.Error:
            return False

    async def stop(self, *, gently: bool = False) -> None:
        """End every process of the launch. With `gently`, first give it time to end by itself.

        The supervisor carries this through even if we are cancelled while waiting.
        """
        try:
            if gently and not (self._gone.done() or self._census.cancelling()):
                self._orders.write(b"\n")
                await asyncio.wait([self._gone], timeout=GENTLE_SECONDS)
        finally:
            self._census.cancel()
            with contextlib.suppress(OSError):
                self._orders.write_eof()
        await asyncio.wait([self._gone], timeout=GRACE_SECONDS + 2)
        self._orders.close()
        self._kill_orphans()

    def _kill_orphans(self) -> None:
        """Kill each process that was seen and still runs, with its descendants."""
        for orphan in self._seen:
            if not orphan.is_running():
                continue
            for process in [*_descendants(orphan), orphan]:
                with contextlib.suppress(psutil.Error):
                    process.kill()


async def _last_words(reading: Awaitable[bytes]) -> bytes:
    """Finish a read from the supervisor, which gives nothing if the connection is reset.

    A supervisor that is killed with orders unread resets the connection.
    """
    with contextlib.suppress(ConnectionError):
        return await reading
    return b""


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []
