"""Requests that carry the fields of a variant's `expect.fields`. See docs/reference/probes.md.

interfaces.py finds where a server takes each field, and asking.py sends the requests. reading.py
turns each reply into a table of values, and judge.py compares those with the other build's.
"""

from graphgate.plan.outline import Outline
from graphgate.steps.fields import asking, interfaces, judge, records
from graphgate.steps.fields.records import AllReplies
from graphgate.steps.step import UNFINISHED, Context, Judgement, Step
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Fields(Step):
    """The step for a variant that has `fields` under `expect`."""

    name = "fields"
    is_quick = True

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        if variant.expect.fields:
            return [self.name]
        return []

    def is_done(self, name: str, folder: VariantFolder) -> bool:
        stored = AllReplies.of_variant(folder, name)
        return stored is not None and all(reply.status for reply in stored.by_case.values())

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        fields = context.variant.expect.fields
        context.say(f"asking with {', '.join(fields)}")
        records.file_of(context.folder).unlink(missing_ok=True)
        if not server.client.description.fields:
            await server.guard(server.client.read_description())
        engine = context.plan.engine(context.variant)
        for interface in interfaces.of_server(server.client.description, engine, fields):
            await server.guard(asking.ask(interface, server, context.folder))

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        ours = AllReplies.of_variant(folder, self.name)
        if ours is None:
            return {self.name: Judgement([UNFINISHED])}
        return {self.name: judge.alone(ours, folder)}

    def compare(self, folder: VariantFolder, other: Side) -> dict[str, Judgement]:
        if other.role != "build":
            return {}
        ours = AllReplies.of_variant(folder, self.name)
        theirs = other.read(AllReplies, self.name)
        if ours is None or theirs is None:
            return {}
        return {self.name: judge.beside(ours, theirs, folder, other)}
