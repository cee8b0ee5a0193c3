"""The folder of records, with one file for each variant: SUITE/VARIANT.txt."""

from dataclasses import dataclass
from pathlib import Path

from graphgate.change.reach import text
from graphgate.change.reach.record import Candidate, FileReach, VariantReach
from graphgate.common import files, project


@dataclass(frozen=True)
class ReachFolder:
    """Reads all the records, and writes one at a time."""

    path: Path

    def file(self, candidate: Candidate) -> Path:
        return self.path / candidate.suite / f"{candidate.variant}.txt"

    def candidates(self) -> list[Candidate]:
        """List the variants that have a record."""
        return sorted(Candidate(file.parent.name, file.stem) for file in self.path.glob("*/*.txt"))

    def read_all(self) -> dict[Candidate, VariantReach]:
        """Read every record, each filled in from the one that it is like."""
        records: dict[Candidate, VariantReach] = {}
        for candidate in self.candidates():
            self._read(candidate, records)
        return records

    def write(self, candidate: Candidate, reach: VariantReach, like: Candidate | None) -> None:
        """Write one variant's file, and no other. It leaves out what `like` has on record."""
        base = self._files_of(like, {})
        files.write_atomic(self.file(candidate), text.write(reach, like, base))

    def _read(self, candidate: Candidate, known: dict[Candidate, VariantReach]) -> VariantReach:
        """Read one record into `known`, unless it is there already."""
        if candidate not in known:
            content = self.file(candidate).read_text(encoding="utf-8")
            header = text.read_header(content)
            base = self._files_of(header.like, known)
            known[candidate] = VariantReach(header.sglang, text.read_files(content, base))
        return known[candidate]

    def _files_of(
        self, candidate: Candidate | None, known: dict[Candidate, VariantReach]
    ) -> dict[str, FileReach]:
        if not candidate:
            return {}
        return self._read(candidate, known).files


SHIPPED = ReachFolder(project.SHIPPED / "configs/reach")
