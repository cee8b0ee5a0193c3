"""The ways in which a run ends early: the deadline, a signal, or a full disk."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from graphgate.errors import GraphgateError

T = TypeVar("T")
_DEADLINE = "the deadline passed"


@dataclass(frozen=True)
class Stop:
    why: str
    by_signal: bool = False


def _left(deadline: float | None) -> float | None:
    return None if deadline is None else max(0, deadline - time.monotonic())


async def until_stopped(
    work: Coroutine[Any, Any, None], deadline: float | None, *, on_hangup: bool = True
) -> Stop | None:
    """Do the work, or cancel it and let it clean up. Returns why it was stopped, if it was."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
    reasons: list[Stop] = []

    def stop(reason: Stop) -> None:
        if not reasons:
            task.cancel()
        reasons.append(reason)

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if on_hangup and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in numbers if on_main_thread}
    for number in before:
        loop.add_signal_handler(number, stop, Stop(f"interrupted by {number.name}", by_signal=True))
    left = _left(deadline)
    timer = None if left is None else loop.call_later(left, stop, Stop(_DEADLINE))
    try:
        await asyncio.wait([task])
        with contextlib.suppress(asyncio.CancelledError):
            task.result()
    except OSError as error:
        reasons.append(Stop(f"the run could not go on: {error}"))
    finally:
        if timer:
            timer.cancel()
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)
    return next(iter(reasons), None)


def before_deadline(work: Callable[[], T], deadline: float | None) -> T:
    """For blocking work such as a download, which can't be cancelled, only left behind."""
    if deadline is None:
        return work()
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        # The few seconds that are allowed past a deadline let a quick preflight finish, so that
        # even a hopeless deadline leaves a run folder that says what happened.
        return future.result((_left(deadline) or 0) + 4)
    except TimeoutError:
        raise GraphgateError(f"{_DEADLINE} during preflight, before any launch") from None
