"""Benchmarks such as GSM8K and MMMU-Pro, each gated on its score and on its loss."""

import contextlib

from graphgate.common import files
from graphgate.plan import Plan
from graphgate.questions import slots
from graphgate.questions.columns import Question
from graphgate.questions.grader import Grader
from graphgate.stats import comparison
from graphgate.steps.evals.ask import Asker, EvalState, prepare_images
from graphgate.steps.evals.gate import Gate
from graphgate.steps.evals.tally import SCORINGS
from graphgate.steps.step import UNFINISHED, Context, Judgement, Step
from graphgate.store import answers
from graphgate.store.answers import Answers, QuestionRecord
from graphgate.store.folder import RunFolder
from graphgate.store.result import EvalResult
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Evals(Step):
    """Those with one way of scoring. Each is listed under its own name, and they share a server."""

    section, result = "evals", EvalResult

    def __init__(self, scoring: str) -> None:
        self.name, self.is_quick = f"evals by {scoring}", SCORINGS[scoring].is_quick
        self._scoring, self._grader = scoring, Grader()

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return [name for name, one in plan.evals.items() if one.spec.scoring == self._scoring]

    def listed(self, own: VariantFolder) -> list[str]:
        ours = [name for name, record in own.evals.items() if record.scoring == self._scoring]
        return [name for name in own.listed if name in ours]

    def is_done(self, name: str, own: VariantFolder) -> bool:
        return Gate(own, name).is_finished

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Store the questions, start the grader, and convert the images."""
        sets = {}
        for variant in plan.variants.values():
            for name in self.planned(plan.of(variant.name), variant):
                if name in plan.questions:
                    sets[name] = plan.questions[name]
        for name, chosen in sets.items():
            lines = [_record(question).model_dump_json() + "\n" for question in chosen.questions]
            files.write_atomic(folder.questions(name), "".join(lines))
        with contextlib.suppress(Exception):  # whatever is wrong, the real request will meet it too
            for chosen in sets.values():
                if not chosen.at_once:
                    await self._grader.grade(chosen, chosen.questions[0], None)
            for chosen in sets.values():
                for question in chosen.questions:
                    await prepare_images(chosen, question, folder)

    async def close(self) -> None:
        await self._grader.close()

    async def ask(self, names: list[str], context: Context) -> None:
        gates = {name: Gate(context.folder, name) for name in names}
        asker = Asker(context, self._grader, gates)
        await asker.grade_leftovers()
        if not all(gate.is_finished for gate in gates.values()):
            server = await context.server()
            await server.guard(asker.ask_all(server))
            if context.variant.expect.draft_acceptance and (length := await server.accept_length()):
                state = context.folder.read(EvalState)
                state.accept_lengths |= dict.fromkeys(names, length)
                context.folder.write(state)
        await asker.finish()

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        judged = {}
        for name in self.listed(own):
            gate, questions = Gate(own, name), answers.questions(own.run, name)
            judged[name] = gate.tally.explained(gate.judge())
            judged[name].figures["on_images"] = any(question.images for question in questions)
        return judged

    def compare(self, own: VariantFolder, other: Side) -> dict[str, Judgement]:
        judged = {}
        for name in self.listed(own):
            gate = Gate(own, name)
            theirs, ours = gate.read(other)[0], Answers.of(gate.tally.answers.values())
            if not theirs:
                continue
            ours = gate.tally.scoring.beside(ours, theirs) if gate.record.known_answers else ours
            change = comparison.compare(other.label, theirs, ours, answers.questions(own.run, name))
            if change:
                change.side = other.role
            if change and other.model != own.model:
                change.models = other.model, own.model
            field = "comparison" if other.role == "baseline" else f"{other.role}_comparison"
            findings = gate.compare(other)
            for compared in findings:
                if compared != UNFINISHED:
                    compared.side = other.role
            if gate.record.margin is None and not findings:  # it is described, and not compared
                findings = gate.judge().if_uncompared
            judged[name] = Judgement(findings, {field: change})
        return judged


def _record(question: Question) -> QuestionRecord:
    earlier = "".join(f"{role}: {said}\n\n" for role, said in question.earlier)
    return QuestionRecord(
        id=question.id,
        text=slots.shown(earlier + question.text),
        expected=question.expected,
        subject=question.subject,
        images=[image.digest for image in question.images],
    )
