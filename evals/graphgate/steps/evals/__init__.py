"""Benchmarks such as GSM8K and MMMU-Pro, each gated on its score and on its loss."""

import contextlib

from graphgate.common import files
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.plan.outline import Outline
from graphgate.questions import slots
from graphgate.questions.columns import Question
from graphgate.questions.grader import Grader
from graphgate.questions.load import QuestionSet
from graphgate.stats import comparison
from graphgate.steps.evals.ask import Asker, EvalState, prepare_images
from graphgate.steps.evals.gate import Gate
from graphgate.steps.evals.paired import Rival
from graphgate.steps.evals.tally import SCORINGS
from graphgate.steps.step import Context, Judgement, Step
from graphgate.store import answers
from graphgate.store.answers import Answers, QuestionRecord
from graphgate.store.folder import RunFolder
from graphgate.store.result import Comparison, EvalResult
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

# The field of an EvalResult that holds its comparison with a side of each role.
_FIELDS = {
    "baseline": "comparison",
    "reference": "reference_comparison",
    "build": "build_comparison",
}


class Evals(Step):
    """The evals with one way of scoring. Each is listed under its own name. They share a server."""

    section = "evals"
    result = EvalResult

    def __init__(self, scoring: str) -> None:
        self.name = f"evals by {scoring}"
        self.is_quick = SCORINGS[scoring].is_quick
        self._scoring = scoring
        self._grader = Grader()

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        names = []
        for name, planned in plan.evals.items():
            if planned.spec.scoring == self._scoring:
                names.append(name)
        return names

    def listed(self, folder: VariantFolder) -> list[str]:
        names = []
        for name in folder.listed:
            if name in folder.evals and folder.evals[name].scoring == self._scoring:
                names.append(name)
        return names

    def is_done(self, name: str, folder: VariantFolder) -> bool:
        return Gate(folder, name).is_finished

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Store the questions, start the grader, and convert the images."""
        sets: dict[str, QuestionSet] = {}
        for variant in plan.variants.values():
            for name in self.planned(plan.of(variant.name), variant):
                if name in plan.questions:
                    sets[name] = plan.questions[name]
        for name, chosen in sets.items():
            lines = [_as_stored(question).model_dump_json() + "\n" for question in chosen.questions]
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
            if context.variant.expect.draft_acceptance:
                await _store_accept_length(server, names, context.folder)
        await asker.finish()

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        judged = {}
        for name in self.listed(folder):
            gate = Gate(folder, name)
            judged[name] = gate.tally.explained(gate.judge())
            judged[name].figures["is_only_rehearsed"] = gate.is_only_rehearsed
            questions = answers.questions(folder.run, name)
            judged[name].figures["on_images"] = any(question.images for question in questions)
        return judged

    def compare(self, folder: VariantFolder, other: Side) -> dict[str, Judgement]:
        judged = {}
        for name in self.listed(folder):
            gate = Gate(folder, name)
            rival = gate.rival(other)
            if not rival or gate.is_only_rehearsed:
                continue
            findings = gate.compare(other)
            if gate.record.margin is None and not findings:  # it is described, and not compared
                findings = gate.judge().if_uncompared
            judged[name] = Judgement(
                findings, {_FIELDS[other.role]: _describe(folder, gate, rival)}
            )
        return judged


async def _store_accept_length(server: Server, names: list[str], folder: VariantFolder) -> None:
    """Keep the server's tokens for each verify pass, in case the replies do not give their own."""
    length = await server.accept_length()
    if length:
        state = folder.read(EvalState)
        state.accept_lengths |= dict.fromkeys(names, length)
        folder.write(state)


def _describe(folder: VariantFolder, gate: Gate, rival: Rival) -> Comparison | None:
    """Return the figures of a comparison, for the reports. They decide nothing."""
    ours = Answers.of(gate.tally.answers.values())
    if gate.record.known_answers:
        ours = gate.tally.scoring.beside(ours, rival.answers)
    questions = answers.questions(folder.run, gate.name)
    described = comparison.compare(rival.side.label, rival.answers, ours, questions)
    if not described:
        return None
    described.side = rival.side.role
    if rival.side.model != folder.model:
        described.models = (rival.side.model, folder.model)
    return described


def _as_stored(question: Question) -> QuestionRecord:
    """Return a question as the run folder keeps it, with the turns that lead up to it."""
    earlier = "".join(f"{role}: {said}\n\n" for role, said in question.earlier)
    return QuestionRecord(
        id=question.id,
        text=slots.shown(earlier + question.text),
        expected=question.expected,
        subject=question.subject,
        images=[image.digest for image in question.images],
    )
