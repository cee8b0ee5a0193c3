"""Sees that each grader loads, and whether a model that read nothing would score well with it."""

import asyncio
import contextlib
import json
import math
from collections import Counter

from graphgate.errors import Problem
from graphgate.plan import Plan
from graphgate.questions import grading, user_grader
from graphgate.questions.grader import Grader, GraderError
from graphgate.questions.load import QuestionSet

_BLIND, _DIGITS = "I cannot see any image. There is no image here.", "1234567890"
_WELL_FOR_NONSENSE, _WELL_FOR_A_GUESS = 0.1, 0.5
_MOST_TRIED = 100  # questions, as the user's function may be slow, or cost money


def check(plan: Plan, problems: list[Problem]) -> None:
    for name, planned in plan.evals.items():
        if name not in plan.questions or not (planned.data or planned.spec.grader):
            continue
        try:
            scores = asyncio.run(_scores(plan.questions[name]))
        except GraderError as error:
            place = plan.suite.place("evals", name, "grader")
            fix = "write it as `def grade(reply, answer)`, which returns True or False"
            problems.append(Problem(f"the grader can't be loaded: {error}", place, fix))
            continue
        if not scores:
            plan.notes.append(
                f"{name}: its grader raised on every reply that was tried, even an answer"
            )
        for reply, score in scores.items() if plan.known_answers else ():
            well = _WELL_FOR_NONSENSE if reply in (_BLIND, _DIGITS) else _WELL_FOR_A_GUESS
            passes = score >= (planned.spec.threshold or math.inf)
            if score > well or passes:
                plan.notes.append(_warning(name, reply, score, passes))


def _warning(name: str, reply: str, score: float, passes: bool) -> str:
    harm = "which passes its threshold" if passes else "so that much of its score is no evidence"
    cure = "Add questions with other answers"
    if reply in (_BLIND, _DIGITS):
        cure = "Use a stricter grader, such as `short-answer`"
    return f'{name}: a model that always replies "{reply[:60]}" scores {score:.0%}, {harm}. {cure}'


async def _scores(chosen: QuestionSet) -> dict[str, float]:
    """By constant reply. Empty if the grader never gave a grade."""
    questions, kind = chosen.questions, chosen.benchmark.kind
    commonest, count = Counter(question.expected for question in questions).most_common(1)[0]
    if kind in ("math", "multichoice"):
        return {commonest: count / len(questions)}
    answer = json.loads(commonest)
    guess = str(answer[0] if answer and isinstance(answer, list) else answer)
    if kind == user_grader.KIND:
        questions = questions[:: math.ceil(len(questions) / _MOST_TRIED)]
    has_graded = kind != user_grader.KIND
    right, grader = dict.fromkeys((_BLIND, _DIGITS, guess), 0), Grader()
    try:
        if kind == user_grader.KIND:
            await grader.grade(chosen, questions[0], None)
        for reply in right:
            for one in questions:
                if kind == user_grader.KIND:
                    with contextlib.suppress(GraderError):  # it may expect a number, say
                        right[reply] += (await grader.grade(chosen, one, reply))[1]
                        has_graded = True
                else:
                    how = one.rule or kind, chosen.protocol
                    right[reply] += grading.grade(*how, reply, one.expected, None, one.text)[1]
    finally:
        await grader.close()
    return {reply: count / len(questions) for reply, count in right.items() if has_graded}
