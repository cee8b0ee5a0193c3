"""One probe's replies from one variant, beside those that they are held against."""

from graphgate.judge.results import Check
from graphgate.probes import measures
from graphgate.store.records import Baseline, ProbeReply


class Finding(Check):
    scene: str = ""  # the requests that show it


class ProbeReplies:
    def __init__(self, replies: list[ProbeReply], baseline: Baseline | None) -> None:
        self.replies, self.baseline = replies, baseline
        self.attempts = measures.attempts(reply for reply in replies if not reply.error)
        firsts = [attempts[0] for attempts in self.attempts.values()]
        self.asked = [reply for reply in firsts if not reply.control]
        self.controls = [reply for reply in firsts if reply.control]
        self.own = measures.as_baseline("", replies).replies
        self.theirs = baseline.replies if baseline else {}

    def cases(self) -> list[tuple[str, list[ProbeReply], list[ProbeReply]]]:
        """Each group of like requests: its name, its replies, and those of its text control."""
        return [
            (
                case,
                [r for r in self.asked if r.case == case],
                [r for r in self.controls if r.case == case],
            )
            for case in dict.fromkeys(reply.case for reply in self.asked)
        ]

    def drifts(self, replies: list[ProbeReply], from_baseline: bool = True) -> list[float]:
        """From the baseline's replies, or else from this server's to the same prompt."""
        others = (
            self.theirs.get(r.key) if from_baseline else self.own.get(f"{r.scene}-{r.echo}")
            for r in replies
        )
        pairs = zip(others, replies, strict=True)
        drifts = (measures.drift(other.steps, reply.steps) for other, reply in pairs if other)
        return [round(drift, 4) for drift in drifts if drift is not None]

    def noise(self, replies: list[ProbeReply]) -> list[float]:
        summaries = ((self.theirs or self.own).get(reply.key) for reply in replies)
        return [round(s.noise, 4) for s in summaries if s and s.noise is not None]
