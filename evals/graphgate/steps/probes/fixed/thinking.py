"""The `thinking` probe: one question with thinking off, and then on at each effort.

A reply has only a few tokens, which are all thought, so it has no known answer. What is compared
is the prompt that each effort makes, the drift, and what the reasoning parser does with the reply.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from graphgate.engine.replies import USUAL_EFFORT, Effort
from graphgate.engine.settings import Settings
from graphgate.steps.probes.fixed.asks import optional_scene
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.probe import Probe, ServerNeed, sglang
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, Verdict, finding

_QUESTION = "What is 7 x 8?"
_CASE = "requests that turn thinking on or off"
_FEW_THOUGHTS = 8
_CAP_OF_A_TWIN = 40  # of which it is asked a fifth
_ENDING_BIASES = (7, 6, 30)  # those that end the thoughts early or midway, and a certainty
_PROMPT = "prompt"  # the aspect of its findings
_THINKS = ServerNeed(
    "the model's files show no switch or effort for thinking",
    lambda sizes, _server: bool(sizes.efforts),
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    cap = _CAP_OF_A_TWIN if sizes.drift_only else _FEW_THOUGHTS
    plain = Ask((_QUESTION,), (), _CASE, max_tokens=cap, marks_prompt=True)
    asks = [replace(plain, effort=effort) for effort in (None, *sizes.efforts)]
    # SGLang translates the effort for some real models' templates, and transformers does not.
    for_oracle = sizes.chat.is_plain_twin or sizes.efforts == (USUAL_EFFORT,)
    yield optional_scene(asks, for_oracle=for_oracle)
    if sizes.end_of_thoughts is None:
        return
    # Random weights may never choose the token that ends their thoughts, so it is made likelier.
    ending = replace(plain, case="requests whose thoughts end early", effort=USUAL_EFFORT)
    biases = sizes.few(_ENDING_BIASES)
    yield optional_scene(replace(ending, bias=(sizes.end_of_thoughts, bias)) for bias in biases)


class ThinkingJudge(FixedJudge):
    def in_any_case(self) -> Iterator[Finding]:
        """Report what needs no other side: prompts that stay alike, and thoughts left unparsed."""
        variant = self.evidence.variant
        thinking_on = [reply for reply in self._answered if reply.index]
        has_parser = Settings(variant.folder.variant.args).on("reasoning-parser")
        if has_parser and thinking_on and not any(reply.reasoning for reply in thinking_on):
            yield finding("warn", "thoughts_not_split")  # a model need not think when it may
        if len({_prompt_of(reply) for reply in self._answered}) < 2:
            # A real model may be served with another chat template than its own.
            verdict: Verdict = "warn" if variant.settings.known_answers else "error"
            yield finding(verdict, "thinking_unseen")
        elif len(thinking_on) > 1 and len({_prompt_of(reply) for reply in thinking_on}) == 1:
            yield finding("warn", "efforts_alike", count=len(thinking_on))

    def depending_on_a_side(self) -> Iterator[Finding]:
        yield from self._effect_on_one_side()
        yield from super().depending_on_a_side()

    @property
    def _answered(self) -> list[ProbeReply]:
        """Return the replies to the one question at each effort, with thinking off first."""
        asked = self.evidence.asked
        return [reply for reply in asked if reply.case == _CASE and reply.prompt_tokens]

    def _effect_on_one_side(self) -> Iterator[Finding]:
        """Fail two efforts that make one prompt on one side, and two prompts on the other."""
        evidence = self.evidence
        marked = []
        for reply in self._answered:
            theirs = evidence.theirs.get(reply.key)
            if reply.prompt_mark and theirs and theirs.prompt_mark:
                marked.append((reply, theirs))
        for (first, their_first), (second, their_second) in itertools.combinations(marked, 2):
            we_ignore_it = _prompt_of(first) == _prompt_of(second)
            if we_ignore_it != (_prompt_of(their_first) == _prompt_of(their_second)):
                facts = {"efforts": [self._effort_of(first), self._effort_of(second)]}
                yield Finding(
                    verdict="fail",
                    kind="effort_ignored",
                    facts=facts | {"against": evidence.against, "by_us": we_ignore_it},
                    side=evidence.side,
                    aspect=_PROMPT,
                    request=first.as_scene(),
                    symptom=(first.index, second.index, we_ignore_it),
                    may_be_either_side=True,
                )
                return

    def _effort_of(self, reply: ProbeReply) -> Effort | None:
        sizes = self.evidence.variant.state.sizes
        assert sizes
        return (None, *sizes.efforts)[reply.index]


def _prompt_of(reply: ProbeReply | BaselineReply) -> str | int | None:
    """Return what tells a reply's prompt from others: its hash, or else its length."""
    return reply.prompt_mark or reply.prompt_tokens


PROBE = Probe(
    name="thinking",
    finds="an effort that is ignored, or a broken reasoning parser",
    scenes=scenes,
    needs=(sglang("chat_template_kwargs, to turn thinking on"), _THINKS),
    judge=ThinkingJudge,
)
