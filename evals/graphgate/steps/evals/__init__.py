"""Benchmarks such as GSM8K and MMMU-Pro, each gated on its score."""

import contextlib
from collections import defaultdict

from graphgate.common import files
from graphgate.plan import Plan
from graphgate.questions import upstream
from graphgate.questions.columns import SLOT, Question
from graphgate.questions.grader import Grader
from graphgate.steps.evals import paired, records
from graphgate.steps.evals.ask import Asker, prepare_images
from graphgate.steps.evals.gate import REFERENCE, Gate
from graphgate.steps.evals.records import EvalState, QuestionRecord
from graphgate.steps.step import Outcome, Step, Visit
from graphgate.store.folder import RunFolder
from graphgate.store.result import Comparison, EvalResult, Finding, VariantResult
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Evals(Step):
    """Each eval is listed under its own name. Those that are asked together share the server."""

    name, section, scoring = "evals", "evals", "answer"
    gate, asker, compares = Gate, Asker, True

    def __init__(self) -> None:
        self._grader = Grader()

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return self._own(plan)

    def _own(self, plan: Plan) -> list[str]:
        return [name for name, own in plan.evals.items() if own.spec.scoring == self.scoring]

    def listed(self, corner: VariantFolder) -> list[str]:
        return records.listed(corner, self.scoring)

    def is_done(self, name: str, corner: VariantFolder) -> bool:
        return self.gate(corner, name).is_finished

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Store the questions, start the grader, and convert the images."""
        names = {name for part in plan.parts() for name in self._own(part)}
        sets = {name: chosen for name, chosen in plan.questions.items() if name in names}
        for name, chosen in sets.items():
            lines = [_record(question).model_dump_json() + "\n" for question in chosen.questions]
            files.write_atomic(folder.questions(name), "".join(lines))
        with contextlib.suppress(Exception):  # whatever is wrong, the real request will meet it too
            for chosen in sets.values():
                if not chosen.at_once:
                    await self._grader.grade(chosen, chosen.questions[0], "")
            for chosen in sets.values():
                for question in chosen.questions:
                    await prepare_images(chosen, question, folder)

    async def close(self) -> None:
        await self._grader.close()

    async def ask(self, names: list[str], visit: Visit) -> None:
        gates = {name: self.gate(visit.corner, name) for name in names}
        asker = self.asker(visit, self._grader, gates)
        await asker.grade_leftovers()
        if not asker.is_finished:
            server = await visit.server()
            await server.guard(asker.ask_all(server))
            if visit.variant.expect.draft_acceptance and (length := await server.accept_length()):
                state = visit.corner.read(EvalState)
                state.accept_lengths |= dict.fromkeys(names, length)
                visit.corner.write(state)
        await asker.finish()

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        outcome = Outcome()
        for name in self.listed(corner):
            gate, questions = self.gate(corner, name), records.questions(corner.run, name)
            outcome.checks[name] = result = gate.result(unfinished)
            result.on_images = any(question.images for question in questions)
            self._compare(gate, result, questions)
            for comparison in result.comparisons():
                side = corner.reference if comparison.against == REFERENCE else corner.baseline()
                if side and side.model != corner.model:
                    comparison.models = side.model, corner.model
        return outcome

    def _compare(self, gate: Gate, result: EvalResult, questions: list[QuestionRecord]) -> None:
        reference, baseline = gate.corner.reference, gate.corner.baseline()
        if reference and gate.name in reference.evals:
            result.reference_comparison = paired.with_reference(reference, gate.name, gate.answers)
        if baseline:
            before = records.answers(baseline, gate.name)
            result.comparison = paired.compare(baseline.label, before, gate.answers, questions)
        result.comparison = result.comparison or result.reference_comparison

    def compare(self, variants: dict[str, VariantResult]) -> None:
        families: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
        for variant in variants.values():
            for name, result in variant.evals.items():
                for comparison in result.comparisons() if result.scoring == self.scoring else ():
                    families[name, comparison.against].append(comparison)
        for family in families.values():
            paired.correct_together(family)


def _record(question: Question) -> QuestionRecord:
    return QuestionRecord(
        id=question.id,
        text=question.text.replace(SLOT, upstream.IMAGE_SLOT),
        expected=question.expected,
        subject=question.subject,
        images=[image.digest for image in question.images],
    )
