"""The ways in which a run ends early: the deadline, a signal, or a full disk."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from graphgate.errors import GraphgateError

T = TypeVar("T")
DEADLINE = "the deadline passed"
INTERRUPTED = "interrupted"


def _left(deadline: float | None) -> float | None:
    return None if deadline is None else max(0, deadline - time.monotonic())


async def until_stopped(work: Coroutine[Any, Any, None], deadline: float | None) -> str | None:
    """Do the work, or cancel it and let it clean up. Returns why it was stopped, if it was."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
    reasons: list[str] = []

    def stop(reason: str) -> None:
        if not reasons:
            task.cancel()
        reasons.append(reason)

    on_main_thread = threading.current_thread() is threading.main_thread()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    before = {number: signal.getsignal(number) for number in numbers if on_main_thread}
    for number in before:
        loop.add_signal_handler(number, stop, f"{INTERRUPTED} by {number.name}")
    timer = None if (left := _left(deadline)) is None else loop.call_later(left, stop, DEADLINE)
    try:
        await asyncio.wait([task])
        with contextlib.suppress(asyncio.CancelledError):
            task.result()
    except OSError as error:
        reasons.append(f"the run could not go on: {error}")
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
        raise GraphgateError(f"{DEADLINE} during preflight, before anything was launched") from None
