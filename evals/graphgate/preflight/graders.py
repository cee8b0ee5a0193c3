"""Sees that each grader loads, and whether a model that read nothing would score well with it."""

import asyncio
import json
import math
from collections import Counter
from collections.abc import Mapping

from graphgate.errors import Problem
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.questions import grading, user_grader
from graphgate.questions.grader import Grader, GraderError
from graphgate.questions.load import QuestionSet

_NONSENSE = ("I cannot see any image. There is no image here.", "1234567890")
_TOO_WELL_FOR_NONSENSE = 0.1
_TOO_WELL_FOR_A_GUESS = 0.5  # a guess is the commonest answer, given to every question
_MOST_TRIED = 100  # questions, as the user's function may be slow, or cost money


def check(outline: Outline, questions: Mapping[str, QuestionSet], remarks: Remarks) -> None:
    """Try constant replies on each eval that has the user's own data or grader."""
    for part in outline.parts():
        for name, planned in part.evals.items():
            if name in questions and (planned.data or planned.spec.grader):
                _check_eval(part, name, questions[name], remarks)


def _check_eval(outline: Outline, name: str, chosen: QuestionSet, remarks: Remarks) -> None:
    try:
        scores = _scores_of_constant_replies(chosen)
    except GraderError as error:
        place = outline.suite.place("evals", name, "grader")
        fix = "write it as `def grade(reply, answer)`, which returns True or False"
        remarks.problems.append(Problem(f"the grader can't be loaded: {error}", place, fix))
        return
    if not scores:
        note = f"{name}: its grader raised on every reply that was tried, even an answer"
        remarks.notes.append(note)
    if not outline.known_answers:
        return
    for reply, score in scores.items():
        warning = _warning(reply, score, outline.evals[name].spec.threshold)
        if warning:
            remarks.notes.append(f"{name}: {warning}")


def _warning(reply: str, score: float, threshold: float | None) -> str | None:
    """Say why a constant reply's score is too good, if it is."""
    if reply in _NONSENSE:
        too_well = _TOO_WELL_FOR_NONSENSE
        cure = "Use a stricter grader, such as `short-answer`"
    else:
        too_well = _TOO_WELL_FOR_A_GUESS
        cure = "Add questions with other answers"
    if threshold and score >= threshold:
        harm = "which passes its threshold"
    elif score > too_well:
        harm = "so that much of its score is no evidence"
    else:
        return None
    return f'a model that always replies "{reply[:60]}" scores {score:.0%}, {harm}. {cure}'


def _scores_of_constant_replies(chosen: QuestionSet) -> dict[str, float]:
    """Score some replies that ignore the question. Empty if the grader never gave a grade."""
    kind = chosen.benchmark.kind
    answers = Counter(question.expected for question in chosen.questions)
    commonest, count = answers.most_common(1)[0]
    if kind in ("math", "multichoice"):
        return {commonest: count / len(chosen.questions)}
    guess = json.loads(commonest)
    if guess and isinstance(guess, list):
        guess = guess[0]
    replies = [*_NONSENSE, str(guess)]
    if kind == user_grader.KIND:
        return asyncio.run(_scores_by_the_users_grader(chosen, replies))
    return {reply: _score_by_our_grader(chosen, reply) for reply in replies}


def _score_by_our_grader(chosen: QuestionSet, reply: str) -> float:
    right = 0
    for question in chosen.questions:
        rule = question.rule or chosen.benchmark.kind
        _, is_right = grading.grade(
            rule, chosen.protocol, reply, question.expected, None, question.text
        )
        right += is_right
    return right / len(chosen.questions)


async def _scores_by_the_users_grader(chosen: QuestionSet, replies: list[str]) -> dict[str, float]:
    """Score each reply on a sample of the questions. Raises GraderError if it can't be loaded."""
    sample = chosen.questions[:: math.ceil(len(chosen.questions) / _MOST_TRIED)]
    right = dict.fromkeys(replies, 0)
    has_graded = False
    grader = Grader()
    try:
        await grader.grade(chosen, sample[0], None)  # with no reply, this only loads it
        for reply in right:
            for question in sample:
                try:
                    _, is_right = await grader.grade(chosen, question, reply)
                except GraderError:
                    continue  # it may expect a number, say
                right[reply] += is_right
                has_graded = True
    finally:
        await grader.close()
    if not has_graded:
        return {}
    return {reply: count / len(sample) for reply, count in right.items()}
