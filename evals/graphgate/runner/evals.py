"""Asks a variant's evals, keeping the server's slots full, and stores each answer as it lands."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from graphgate import secrets
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.errors import RequestError
from graphgate.judge.gate import Gate
from graphgate.questions.columns import Question
from graphgate.store.records import Answer

if TYPE_CHECKING:
    from graphgate.runner.run import Run

_LAST_GRADES_SECONDS = 2


@dataclass
class Asker:
    run: "Run"
    variant: str
    client: Client
    gates: dict[str, Gate]
    with_acceptance: bool
    _asking: dict[asyncio.Task[Answer], str] = field(default_factory=dict)
    _grading: set[asyncio.Task[None]] = field(default_factory=set)
    _ended: asyncio.Queue[Callable[[], object]] = field(default_factory=asyncio.Queue)
    _decided: set[str] = field(default_factory=set)

    async def ask_all(self) -> None:
        """The eval with the longest answers goes first, so that the next fills its tail."""
        gates = sorted(self.gates.items(), key=lambda item: -item[1].record.sampling["max_tokens"])
        try:
            for name, gate in gates:
                self._report(name)
                for index in filter(gate.is_open, gate.order):
                    while len(self._asking) >= gate.record.concurrency or not self._ended.empty():
                        await self._next_event()
                    if name in self._decided:
                        break
                    self._start(name, self.run.checked.questions[name].questions[index])
            while self._asking or self._grading:
                await self._next_event()
        finally:
            await self._wind_down()

    async def _next_event(self) -> None:
        (await self._ended.get())()
        await self.client.abort_cancelled()

    def _start(self, name: str, question: Question) -> None:
        task = asyncio.create_task(self._ask(name, question))
        self._asking[task] = name
        task.add_done_callback(lambda _: self._landed(task, question))

    async def _ask(self, name: str, question: Question) -> Answer:
        content = await self.run.content(name, question)
        body = {
            "messages": [{"role": "user", "content": content}],
            **self.gates[name].record.sampling,
        }
        body |= replies.WITH_ACCEPTANCE if self.with_acceptance else {}
        started = time.time()
        try:
            reply = await self.client.chat(body, abortable=self.run.manifest.fast)
        except RequestError as error:
            return Answer(id=question.id, error=secrets.hide(str(error)), retries=error.retries)
        kept = {key: value for key, value in vars(reply).items() if key in Answer.model_fields}
        return Answer(id=question.id, started=started, seconds=time.time() - started, **kept)

    def _landed(self, task: asyncio.Task[Answer], question: Question) -> None:
        """The slot is free from here on; grading goes on beside the next request."""
        name = self._asking.pop(task)
        if task.cancelled() or task.exception():
            self._ended.put_nowait(lambda: task.cancelled() or task.result())
            return
        self._grading.add(
            grading := asyncio.create_task(self._store(name, question, task.result()))
        )
        self._ended.put_nowait(lambda: None)
        grading.add_done_callback(lambda _: self._ended.put_nowait(lambda: self._graded(grading)))

    def _graded(self, grading: asyncio.Task[None]) -> None:
        self._grading.discard(grading)
        grading.result()

    async def _store(self, name: str, question: Question, answer: Answer) -> None:
        if not answer.error:
            chosen = self.run.checked.questions[name]
            answer.extracted, answer.correct = await self.run.grader.grade(
                chosen.benchmark.kind,
                chosen.protocol,
                answer.text,
                question.expected,
                question.options,
            )
        self.run.folder.variant(self.variant).add_answer(name, answer)
        self.gates[name].add(answer)
        self._report(name)
        if self.run.manifest.fast and name not in self._decided and self.gates[name].settled():
            self._decided.add(name)
            for task in [task for task, its_eval in self._asking.items() if its_eval == name]:
                task.cancel()

    def _report(self, name: str) -> None:
        gate = self.gates[name]
        counts = gate.tally["correct"], gate.tally["answered"], len(gate.record.ids)
        self.run.progress.score(f"{self.variant} {name}", *counts)

    async def _wind_down(self) -> None:
        """Abort what is in flight, but keep the answers that are already paid for."""
        for task in self._asking:
            task.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
        await self.client.abort_cancelled()
        if self._grading:
            await asyncio.wait(self._grading, timeout=_LAST_GRADES_SECONDS)
        for grading in self._grading:
            grading.cancel()
        await asyncio.gather(*self._grading, return_exceptions=True)
