"""Every reasoning and tool-call parser of a build, on forced output. See docs/reference/parsers.md.

survey.py finds each parser's format among those of guesses.py, and asks it the texts of
thought_cases.py or call_cases.py. rules.py says what is wrong with a reply, and judge.py what that
means for the verdict.
"""

from graphgate.engine.client import Client
from graphgate.plan.outline import Outline
from graphgate.steps.parsers import asking, judge, records
from graphgate.steps.parsers.records import AllParsers, ParserState
from graphgate.steps.parsers.survey import Survey
from graphgate.steps.step import UNFINISHED, Context, Judgement, Step
from graphgate.store import jsonfiles
from graphgate.store.result import finding
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Parsers(Step):
    """The step for a variant that has `parsers` under `expect`."""

    name = "parsers"
    is_quick = True

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        if variant.expect.parsers:
            return [self.name]
        return []

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        context.say("asking every parser, on forced output")
        await server.guard(self._ask(server.client, context.folder))

    async def _ask(self, client: Client, folder: VariantFolder) -> None:
        records.file_of(folder).unlink(missing_ok=True)
        folder.write(ParserState())
        labels = []
        registries = await asking.registries(client)
        if registries:
            other_build = resolve(folder).of("build")
            theirs = other_build.read(AllParsers, self.name) if other_build else None
            survey = Survey(client, registries, theirs.by_label if theirs else {})
            async for parser in survey.parsers():
                jsonfiles.append(records.file_of(folder), parser)
                labels.append(parser.label)
        folder.write(ParserState(parsers=labels))

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        if folder.read(ParserState).parsers == []:
            return {self.name: Judgement([finding("error", "output_not_forced")])}
        ours = AllParsers.of_variant(folder, self.name)
        if not ours:
            return {self.name: Judgement([UNFINISHED])}
        return {self.name: judge.alone(ours.by_label)}

    def compare(self, folder: VariantFolder, other: Side) -> dict[str, Judgement]:
        if other.role != "build":
            return {}
        ours = AllParsers.of_variant(folder, self.name)
        if not ours:
            return {}
        theirs = other.read(AllParsers, self.name)
        if not theirs:
            missing = finding("error", "parsers_not_on_other_build", against=other.label)
            return {self.name: Judgement([missing])}
        return {self.name: judge.beside(ours.by_label, theirs.by_label, other.label)}
