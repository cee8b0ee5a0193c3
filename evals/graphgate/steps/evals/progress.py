"""How far an eval has got. Every finding about an eval says so."""

from dataclasses import dataclass
from typing import Any, Literal

from graphgate.store.result import Finding, Verdict


@dataclass(frozen=True)
class EvalProgress:
    """The counts of one eval of one variant, at one moment."""

    name: str
    total: int
    answered: int
    right: int

    def finding(self, verdict: Verdict | Literal["note"], kind: str, **facts: Any) -> Finding:
        """Make a finding about this eval. Its sentence may use the counts too."""
        counts = {
            "name": self.name,
            "total": self.total,
            "missing": self.total - self.answered,
            "right": self.right,
            "answered": self.answered,
        }
        symptom = (self.total, self.answered, self.right)
        return Finding(verdict=verdict, kind=kind, symptom=symptom, facts=facts | counts)
