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

_LAST_GRADES_SECONDS = 2  # for the grades that are under way when the run is stopped
_LAST_CALL_SECONDS = 2  # at least, for the replies that --fast could do without


class EvalState(BaseModel):
    """This step's key of state.json."""

    accept_lengths: dict[str, float] = {}  # the server's own figure, as each eval ended


async def prepare_images(chosen: QuestionSet, question: Question, folder: RunFolder) -> None:
    """Convert a question's images, once, and store their thumbnails."""

    def prepare() -> None:
        for blob, (sent, _) in zip(question.images, chosen.images_of(question), strict=True):
            path = folder.thumbnail(blob.digest)
            if not path.exists():
                files.write_atomic(path, images.thumbnail(sent))

    if question.images:
        await asyncio.to_thread(prepare)


class Asker:
    """Asks several evals of one variant, until each has all its answers or is decided."""

    def __init__(self, context: Context, grader: Grader, gates: dict[str, Gate]) -> None:
        self._context = context
        self._plan = context.plan
        self._folder = context.folder
        self._grader = grader
        self._gates = gates
        self._room: dict[str, int] = {}  # by eval: tokens to think in, beyond its cap
        self._asking: dict[asyncio.Task[None], str] = {}  # each with its eval
        self._grading: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()  # tasks of both sorts
        self._decided: set[str] = set()  # the evals that --fast asks no further
        self._last_calls: dict[str, asyncio.TimerHandle] = {}  # after which an eval is decided
        self._started = time.monotonic()

    def _ungraded(self, name: str) -> Path:
        """Return the file in which replies wait for their grade, which may take long."""
        return answers.file(self._folder, name).with_suffix(".ungraded")

    async def grade_leftovers(self) -> None:
        """Grade the replies that an earlier attempt stored, and did not get to grade."""
        for name, gate in self._gates.items():
            waiting = answers.read(self._ungraded(name))
            for question in self._plan.questions[name].questions:
                if question.id in waiting and question.id not in gate.tally.answers:
                    await self._grade(name, question, waiting[question.id])

    async def ask_all(self, server: Server) -> None:
        """Ask every eval. That with the longest answers goes first, so the next fills its tail."""
        plan = self._plan
        self._started = time.monotonic()
        for name, gate in self._gates.items():
            if plan.base_url:
                self._context.say(f"it will get {gate.tally.missing:,} requests for {name}")
            if plan.known_answers and plan.evals[name].may_need_room_to_think:
                self._room[name] = await prompts.room_to_think(server, plan.evals[name].sampling)
        names = sorted(self._gates, key=lambda name: -plan.evals[name].sampling["max_tokens"])
        try:
            for name in names:
                await self._send_questions(server.client, name)
            while self._asking:
                await self._next_end(server.client)
        except BaseException:
            await self._wind_down(server.client)
            raise

    async def _send_questions(self, client: Client, name: str) -> None:
        """Start a request for each of an eval's open questions, as soon as a slot is free."""
        gate = self._gates[name]
        self._report(name)
        for index in gate.order():
            question = self._plan.questions[name].questions[index]
            if question.id in gate.tally.answers:
                continue
            while len(self._asking) >= gate.record.concurrency or not self._ended.empty():
                await self._next_end(client)
            if name in self._decided:
                return
            task = asyncio.create_task(self._ask(client, name, question))
            task.add_done_callback(self._ended.put_nowait)
            self._asking[task] = name

    async def finish(self) -> None:
        """Wait for the last grades. The server is not needed for that, and so is not watched."""
        await asyncio.gather(*self._grading)
        for name in self._gates:
            self._ungraded(name).unlink(missing_ok=True)

    async def _next_end(self, client: Client) -> None:
        """Wait until a request or a grade has ended, and raise its error if it had one."""
        task = await self._ended.get()
        self._asking.pop(task, None)
        self._grading.discard(task)
        if not task.cancelled():
            task.result()
        await client.abort_cancelled()

    async def _ask(self, client: Client, name: str, question: Question) -> None:
        """Ask one question. Its slot is then free, and grading goes on beside the next request."""
        body = await self._body(name, question)
        keep = self._plan.evals[name].set_by_user
        started = time.time()
        try:
            reply = await client.chat(body, abortable=self._folder.manifest.fast, keep=keep)
        except RequestError as error:
            failure = Answer(id=question.id, error=secrets.hide(str(error)), retries=error.retries)
            failure.refused_with = error.refusal
            self._store(name, failure)
            return
        kept = {key: value for key, value in vars(reply).items() if key in Answer.model_fields}
        answer = Answer(id=question.id, started=started, seconds=time.time() - started, **kept)
        scoring = self._gates[name].tally.scoring
        marked = scoring.mark(answer, reply, question, self._plan.known_answers)
        has_begun_thinking = reply.reasoning or thinking.OPEN.search(reply.text)
        if name in self._room and has_begun_thinking and reply.cut_off_thinking:
            marked = Answer(id=answer.id, error="it was still thinking", unscored="thinking")
        if marked:
            self._store(name, marked)
            return
        answers.append(self._ungraded(name), answer)
        grading = asyncio.create_task(self._grade(name, question, answer))
        grading.add_done_callback(self._ended.put_nowait)
        self._grading.add(grading)

    async def _body(self, name: str, question: Question) -> replies.Body:
        """Build the request for one question."""
        chosen = self._plan.questions[name]
        if question.images or question.videos:
            await prepare_images(chosen, question, self._folder.run)
            messages = await asyncio.to_thread(chosen.messages, question)
        else:
            messages = chosen.messages(question)
        sampling = self._plan.evals[name].sampling
        max_tokens = sampling["max_tokens"] + self._room.get(name, 0)
        body = replies.asking(messages, sampling) | {"max_tokens": max_tokens}
        if self._context.variant.expect.draft_acceptance:
            body |= replies.WITH_ACCEPTANCE
        return body

    async def _grade(self, name: str, question: Question, answer: Answer) -> None:
        """Grade a reply and store it. If the grader fails, that is stored in its place."""
        chosen = self._plan.questions[name]
        try:
            graded = await self._grader.grade(chosen, question, answer.text)
            answer.extracted, answer.correct = graded
        except GraderError as error:
            row = f"question {question.id}"
            if question.place:
                row = f"{question.place.file.name}:{question.place.line}"
            answer.error = secrets.hide(f"{row}: {error}")
            answer.unscored = "grader"
        self._store(name, answer)

    def _store(self, name: str, answer: Answer) -> None:
        """Store and count an answer. Under --fast, end the eval if that has settled it."""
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
        """Ask this eval no further, and cancel its requests that are in flight."""
        self._decided.add(name)
        for task, its_eval in self._asking.items():
            if its_eval == name:
                task.cancel()

    def _report(self, name: str) -> None:
        """Show how far an eval has got."""
        gate = self._gates[name]
        tally = gate.tally
        right = None
        if tally.scoring.has_score and not gate.is_only_rehearsed:
            right = tally.counts["correct"]
        self._context.score(name, right, len(tally.answers), tally.total)

    async def _wind_down(self, client: Client) -> None:
        """Abort what is in flight. What can't be graded in a moment is left for a resume."""
        for task in self._asking:
            task.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
        await client.abort_cancelled()
        with contextlib.suppress(TimeoutError):
            grades = asyncio.gather(*self._grading, return_exceptions=True)
            await asyncio.wait_for(grades, _LAST_GRADES_SECONDS)
