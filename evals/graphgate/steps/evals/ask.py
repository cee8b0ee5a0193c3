"""Asks a variant's evals, keeping the server's slots full. Stores each reply, then grades it."""

import asyncio
import contextlib
import time
from pathlib import Path

from pydantic import BaseModel

from graphgate.common import files, secrets, thinking
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.errors import RequestError
from graphgate.launch.server import Server
from graphgate.questions import images
from graphgate.questions.columns import Question
from graphgate.questions.grader import Grader, GraderError
from graphgate.questions.load import QuestionSet
from graphgate.steps import prompts
from graphgate.steps.evals.gate import Gate
from graphgate.steps.step import Context
from graphgate.store import answers
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder

_LAST_GRADES_SECONDS = _LAST_CALL_SECONDS = 2


class EvalState(BaseModel):
    accept_lengths: dict[str, float] = {}  # the server's own figure, as each eval ended


async def prepare_images(chosen: QuestionSet, question: Question, folder: RunFolder) -> None:
    """Converts them, once, and stores their thumbnails."""

    def prepare() -> None:
        for blob, (sent, _) in zip(question.images, chosen.images_of(question), strict=True):
            if not (path := folder.thumbnail(blob.digest)).exists():
                files.write_atomic(path, images.thumbnail(sent))

    if question.images:
        await asyncio.to_thread(prepare)


class Asker:
    def __init__(self, context: Context, grader: Grader, gates: dict[str, Gate]) -> None:
        self._context, self._folder, self._grader = context, context.folder, grader
        self._gates = gates
        self._room: dict[str, int] = {}  # by eval: tokens to think in, beyond its cap
        self._fast = context.folder.manifest.fast
        self._asking: dict[asyncio.Task[None], str] = {}  # each with its eval
        self._grading: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
        self._decided: set[str] = set()
        self._last_calls: dict[str, asyncio.TimerHandle] = {}
        self._started = time.monotonic()

    def _ungraded(self, name: str) -> Path:
        """Each reply goes here as it lands, as one grade can keep hundreds waiting."""
        return answers.file(self._folder, name).with_suffix(".ungraded")

    async def grade_leftovers(self) -> None:
        """The replies that an earlier attempt stored, and did not get to grade."""
        for name, gate in self._gates.items():
            waiting = answers.read(self._ungraded(name))
            for question in self._context.plan.questions[name].questions:
                if question.id in waiting and question.id not in gate.tally.answers:
                    await self._grade(name, question, waiting[question.id])

    async def ask_all(self, server: Server) -> None:
        """The eval with the longest answers goes first, so that the next fills its tail."""
        plan, client, self._started = self._context.plan, server.client, time.monotonic()
        for name, gate in self._gates.items():
            if plan.base_url:
                self._context.say(f"it will get {gate.tally.missing:,} requests for {name}")
            if plan.known_answers and plan.evals[name].may_need_room_to_think:
                self._room[name] = await prompts.room_to_think(server, plan.evals[name].sampling)
        try:
            for name in sorted(self._gates, key=lambda n: -plan.evals[n].sampling["max_tokens"]):
                gate = self._gates[name]
                self._report(name)
                for index in gate.order():
                    question = plan.questions[name].questions[index]
                    if question.id in gate.tally.answers:
                        continue
                    while len(self._asking) >= gate.record.concurrency or not self._ended.empty():
                        await self._next_end(client)
                    if name in self._decided:
                        break
                    task = asyncio.create_task(self._ask(client, name, question))
                    task.add_done_callback(self._ended.put_nowait)
                    self._asking[task] = name
            while self._asking:
                await self._next_end(client)
        except BaseException:
            await self._wind_down(client)
            raise

    async def finish(self) -> None:
        """Wait for the last grades. The server is not needed for that, and so is not watched."""
        await asyncio.gather(*self._grading)
        for name in self._gates:
            self._ungraded(name).unlink(missing_ok=True)

    async def _next_end(self, client: Client) -> None:
        task = await self._ended.get()
        self._asking.pop(task, None)
        self._grading.discard(task)
        if not task.cancelled():
            task.result()
        await client.abort_cancelled()

    async def _ask(self, client: Client, name: str, question: Question) -> None:
        """Its slot is free once this ends; grading goes on beside the next request."""
        body = await self._body(name, question)
        started = time.time()
        try:
            keep = self._context.plan.evals[name].set_by_user
            reply = await client.chat(body, abortable=self._fast, keep=keep)
        except RequestError as error:
            failure = Answer(id=question.id, error=secrets.hide(str(error)), retries=error.retries)
            failure.refused_with = error.refusal
            self._store(name, failure)
            return
        kept = {key: value for key, value in vars(reply).items() if key in Answer.model_fields}
        answer = Answer(id=question.id, started=started, seconds=time.time() - started, **kept)
        scoring = self._gates[name].tally.scoring
        marked = scoring.mark(answer, reply, question, self._context.plan.known_answers)
        has_begun = reply.reasoning or thinking.OPEN.search(reply.text)
        if name in self._room and has_begun and reply.cut_off_thinking:
            marked = Answer(id=answer.id, error="it was still thinking", unscored="thinking")
        if marked:
            self._store(name, marked)
            return
        answers.append(self._ungraded(name), answer)
        grading = asyncio.create_task(self._grade(name, question, answer))
        grading.add_done_callback(self._ended.put_nowait)
        self._grading.add(grading)

    async def _body(self, name: str, question: Question) -> replies.Body:
        chosen = self._context.plan.questions[name]
        if question.images or question.videos:
            await prepare_images(chosen, question, self._folder.run)
            messages = await asyncio.to_thread(chosen.messages, question)
        else:
            messages = chosen.messages(question)
        speculates = self._context.variant.expect.draft_acceptance
        extra = replies.WITH_ACCEPTANCE if speculates else {}
        sampling = self._context.plan.evals[name].sampling
        cap = {"max_tokens": sampling["max_tokens"] + self._room.get(name, 0)}
        return replies.asking(messages, sampling) | cap | extra

    async def _grade(self, name: str, question: Question, answer: Answer) -> None:
        chosen = self._context.plan.questions[name]
        try:
            graded = await self._grader.grade(chosen, question, answer.text)
            answer.extracted, answer.correct = graded
        except GraderError as error:
            place = question.place
            row = f"{place.file.name}:{place.line}" if place else f"question {question.id}"
            answer.error, answer.unscored = secrets.hide(f"{row}: {error}"), "grader"
        self._store(name, answer)

    def _store(self, name: str, answer: Answer) -> None:
        answers.append(answers.file(self._folder, name), answer)
        gate = self._gates[name]
        gate.tally.add(answer)
        self._report(name)
        if name in self._decided or name in self._last_calls or not gate.may_stop():
            return
        if gate.is_awaited:  # each answer adds to that comparison, so only runaways are cut off
            wait = max(_LAST_CALL_SECONDS, (time.monotonic() - self._started) / 4)
            self._last_calls[name] = asyncio.get_running_loop().call_later(wait, self._decide, name)
        else:
            self._decide(name)

    def _decide(self, name: str) -> None:
        self._decided.add(name)
        for task, its_eval in self._asking.items():
            if its_eval == name:
                task.cancel()

    def _report(self, name: str) -> None:
        tally = self._gates[name].tally
        right = tally.counts["correct"] if tally.scoring.has_score else None
        self._context.score(name, right, len(tally.answers), len(tally.record.ids))

    async def _wind_down(self, client: Client) -> None:
        """Abort what is in flight. What can't be graded in a moment is left for a resume."""
        for task in self._asking:
            task.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
        await client.abort_cancelled()
        with contextlib.suppress(TimeoutError):
            grades = asyncio.gather(*self._grading, return_exceptions=True)
            await asyncio.wait_for(grades, _LAST_GRADES_SECONDS)
