"""Grading, in a process of its own.

Symbolic comparison can take ten seconds on one reply, and times out only on a main thread. On
ours it would hold up every request, the watch on the server, and the deadline.
"""

import asyncio
import contextlib
import json
import os
import sys
from typing import TYPE_CHECKING

from graphgate.errors import GraphgateError

if TYPE_CHECKING:
    from graphgate.questions.columns import Question
    from graphgate.questions.load import QuestionSet

_LONGEST_ANSWER = 2**27


class Grader:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._open: set[asyncio.Task[tuple[str | None, bool]]] = set()

    async def grade(
        self, chosen: "QuestionSet", question: "Question", text: str
    ) -> tuple[str | None, bool]:
        how = [question.rule or chosen.benchmark.kind, chosen.protocol]
        asked = [question.expected, question.options, question.text]
        # Shielded: a caller cancelled half-way would leave its grade for the next one to read.
        request = json.dumps([*how, text, *asked]).encode() + b"\n"
        self._open.add(exchange := asyncio.create_task(self._exchange(request)))
        exchange.add_done_callback(self._open.discard)
        return await asyncio.shield(exchange)

    async def _exchange(self, request: bytes) -> tuple[str | None, bool]:
        async with self._turn:
            self._process = self._process or await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=_LONGEST_ANSWER,
                start_new_session=True,  # Ctrl-C is ours to handle
            )
            assert self._process.stdin and self._process.stdout
            self._process.stdin.write(request)
            if not (line := await self._process.stdout.readline()):
                self._process = None
                raise GraphgateError("the grader died")
            given, correct = json.loads(line)
            return given, correct

    async def close(self) -> None:
        for exchange in self._open:
            exchange.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()


def _serve() -> None:
    from graphgate.questions.grading import grade

    answers, sys.stdout = sys.stdout, sys.stderr  # whatever a library prints is not an answer
    with contextlib.suppress(BrokenPipeError):
        for line in sys.stdin:
            print(json.dumps(grade(*json.loads(line))), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
