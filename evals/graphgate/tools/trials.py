"""What the searches share: launches that they make up as they go, and the table of them."""

from dataclasses import dataclass

from pydantic import BaseModel

from graphgate.errors import GraphgateError
from graphgate.runner.run import Run
from graphgate.store.result import VariantResult, Verdict


class Trial(BaseModel):
    verdict: Verdict
    reason: str
    folder: str


@dataclass
class Budget:
    launches: int
    spent: int = 0

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.launches

    def execute(self, run: Run) -> VariantResult:
        """The run has one variant. After Ctrl-C, the search must not go on to the next."""
        (result,) = run.execute().variants.values()
        self.spent += run.launches
        if run.stopped:
            raise GraphgateError(run.stopped.why)
        return result
