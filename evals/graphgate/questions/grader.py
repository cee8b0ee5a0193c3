"""Grades replies in a process of its own.

Symbolic comparison can take ten seconds on one reply, and times out only on a main thread. On
ours it would hold up every request, the watch on the server, and the deadline.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
from typing import TYPE_CHECKING, Any

from graphgate.common import children
from graphgate.errors import GraphgateError

if TYPE_CHECKING:
    from graphgate.questions.columns import Question
    from graphgate.questions.load import QuestionSet

_LONGEST_ANSWER = 2**27  # bytes in one line from the grader's process
LONGEST_SECONDS = 300  # for one reply


class GraderError(GraphgateError):
    """The grader raised, died or hung, and so gave no grade."""


class Grader:
    """Starts the grader's process when it is first needed, and sends it one reply at a time."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._open: set[asyncio.Task[tuple[str | None, bool]]] = set()

    async def grade(
        self, chosen: "QuestionSet", question: "Question", text: str | None
    ) -> tuple[str | None, bool]:
        """Return the answer that was read from a reply, and whether it is right.

        With no text, it only loads what it grades with. Raises GraderError.
        """
        kind = question.rule or chosen.benchmark.kind
        fields = [kind, chosen.protocol, text, question.expected, question.options, question.text]
        request = json.dumps(fields).encode() + b"\n"
        exchange = asyncio.create_task(self._exchange(request))
        self._open.add(exchange)
        exchange.add_done_callback(self._open.discard)
        # Shielded: a caller cancelled half-way would leave its grade for the next one to read.
        return await asyncio.shield(exchange)

    async def _exchange(self, request: bytes) -> tuple[str | None, bool]:
        """Send the process a line of JSON, and read the line with which it answers."""
        async with self._turn:
            if not self._process:
                self._process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __name__),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    limit=_LONGEST_ANSWER,
                    start_new_session=True,  # Ctrl-C is ours to handle
                )
            assert self._process.stdin and self._process.stdout
            self._process.stdin.write(request)
            try:
                line = await asyncio.wait_for(self._process.stdout.readline(), LONGEST_SECONDS)
            except TimeoutError:
                await self._kill()
                raise GraderError(f"it gave no grade in {LONGEST_SECONDS} s") from None
            if not line:
                await self._kill()
                raise GraderError("its process died")
            graded = json.loads(line)
            if isinstance(graded, str):
                raise GraderError(graded)
            return graded[0], graded[1]

    async def close(self) -> None:
        """Cancel the grades that are under way, and end the process."""
        for exchange in self._open:
            exchange.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)
        await self._kill()

    async def _kill(self) -> None:
        process = self._process
        self._process = None
        if process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with all that the user's code started
            await process.communicate()


def _grade(kind: str, protocol: str, text: str | None, *asked: Any) -> object:
    """Return the answer that was read and its grade, or else a text that says what went wrong."""
    from graphgate.questions import grading, user_grader

    try:
        file_and_function = user_grader.parts(kind)
        if text is None and file_and_function:
            user_grader.function(*file_and_function)
            return None, False
        return grading.grade(kind, protocol, text or "", *asked)
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {str(error)[:300]}"


def _serve() -> None:
    """Be the grader's process: answer each line of the input, until that closes."""
    children.end_group_with_input()
    # Whatever a library or the user's function prints or reads is no part of our exchange.
    requests = os.fdopen(os.dup(0))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    with contextlib.suppress(BrokenPipeError):
        for line in requests:
            graded = _grade(*json.loads(line))
            print(json.dumps(graded), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
