"""What the searches share: a budget of launches, and a row of the table that they print."""

from dataclasses import dataclass

from pydantic import BaseModel

from graphgate.errors import GraphgateError
from graphgate.runner.run import Run
from graphgate.store.result import VariantResult, Verdict


class Trial(BaseModel):
    """One run that a search made up, and how it ended."""

    verdict: Verdict
    reason: str
    folder: str


@dataclass
class Budget:
    """Counts the servers that a search launches."""

    launches: int  # how many it may
    spent: int = 0

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.launches

    def execute(self, run: Run) -> VariantResult:
        """Execute a run of one variant, count its launches, and return that variant's result.

        Raises GraphgateError if it was stopped, so that a search does not go on after Ctrl-C.
        """
        (result,) = run.execute().variants.values()
        self.spent += run.launches
        if run.stopped:
            raise GraphgateError(run.stopped.why)
        return result
