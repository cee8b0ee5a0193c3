"""The `long-answer` probe: known answers that take many steps of decoding."""

import statistics
from collections.abc import Iterator

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import optional_scene
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding, finding

_LISTED_WORDS = WORDS[23:39]
_ACCEPTANCE_KEPT = 0.6  # with less than this share of the other side's accepted drafts, it warns


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask it to count, and to list words from a text and from images."""
    words = _LISTED_WORDS[:12]
    prompt = f"Repeat these words exactly: {' '.join(words).lower()}"
    repeating = Ask((prompt,), words, "long answers", max_tokens=96)
    yield Scene((_count_to(20, "long answers", cap=96), repeating), controlled=False)

    question = "List all the words in the image, in order."
    asks = []
    for start in sizes.few((0, 10)):
        picture = Picture(_LISTED_WORDS[start : start + 6])
        case = "long answers about an image"
        asks.append(Ask((picture, question), picture.words, case, max_tokens=64))
    yield Scene(tuple(asks))

    if not sizes.drift_only:
        yield optional_scene([_count_to(100, "very long answers", cap=420)])


def _count_to(last: int, case: str, cap: int) -> Ask:
    numbers = tuple(str(number) for number in range(1, last + 1))
    return Ask((f"Count from 1 to {last}, separated by commas.",), numbers, case, max_tokens=cap)


class LongAnswerJudge(FixedJudge):
    def depending_on_a_side(self) -> Iterator[Finding]:
        yield from super().depending_on_a_side()
        yield from self._fall_in_acceptance()

    def _fall_in_acceptance(self) -> Iterator[Finding]:
        """Warn if far fewer drafts are accepted on every image prompt. That only costs speed."""
        our_lengths = []
        their_lengths = []
        for reply in self.evidence.asked:
            theirs = self.evidence.theirs.get(reply.key)
            if not (reply.shown and reply.accept_length and theirs and theirs.accept_length):
                continue
            # One token of each verify pass is no draft.
            if reply.accept_length - 1 >= _ACCEPTANCE_KEPT * (theirs.accept_length - 1):
                return
            our_lengths.append(reply.accept_length)
            their_lengths.append(theirs.accept_length)
        if our_lengths:
            before = statistics.fmean(their_lengths)
            now = statistics.fmean(our_lengths)
            yield finding("warn", "acceptance_fell", before=before, now=now)


PROBE = Probe(
    name="long-answer", finds="speculation that freezes", scenes=scenes, judge=LongAnswerJudge
)
