"""Tells which parts of one side of a change the other side has too, perhaps in other words.

`not a == b` is `a != b`, and a name that only one side defines stands for its definition. So a
condition that was only moved, turned round or given a name has not been altered.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from graphgate.change.evidence import facts, parts
from graphgate.change.evidence.definitions import Definitions
from graphgate.change.evidence.facts import Fact
from graphgate.change.evidence.parts import Part


class Wording:
    """The statements that a change wrote, or those that it took out, in all of its files.

    Each `has_` method is asked about code of the other side, which comes as `its_side`.
    """

    def __init__(self, statements: list[ast.stmt], definitions: Definitions) -> None:
        self._statements = statements
        self.definitions = definitions

    def has_condition(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side has a condition, with the same effect."""
        return any(all(map(self._has_fact, reading)) for reading in its_side.readings(part))

    def _has_fact(self, fact: Fact) -> bool:
        return any(fact.is_kept_as(other) for other in self._facts.get(fact.text, ()))

    def has_edge_near(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side holds one side of a comparison against another limit."""
        fact = its_side.readings(part)[0][0]
        return not self._ordered.isdisjoint(fact.ordered)

    def has_branch(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side evaluates a branch, in the same case."""
        return not self._branches.isdisjoint(its_side.keys_of_branch(part))

    def has_code(self, node: ast.AST, its_side: "Wording") -> bool:
        """Say whether this side has a simple statement, a keyword, a constant or a loop's items."""
        if hasattr(node, "body") and isinstance(node, ast.stmt):
            return False
        return not self._texts.isdisjoint(its_side.texts_of(node))

    def has_argument(self, keyword: ast.keyword, its_side: "Wording") -> bool:
        """Say whether this side passes the same value, under that keyword or by its place."""
        by_place = not self._by_place.isdisjoint(its_side.texts_of(keyword.value))
        return by_place or self.has_code(keyword, its_side)

    def has_name(self, node: ast.expr, its_side: "Wording") -> bool:
        """Say whether this side reads a name, or the other side defines it for some code."""
        return parts.name_in(node) in self._names or its_side.definitions.has(node)

    def texts_of(self, node: ast.AST) -> set[str]:
        """Return some code as it is written, and with this side's own names spelt out."""
        if isinstance(node, ast.AnnAssign) and node.value:  # its type decides nothing here
            node = ast.Assign([node.target], node.value, lineno=0)
        texts = set(map(ast.unparse, self.definitions.spellings(node)))
        conditional = isinstance(node, ast.Assign) and facts.as_conditional(node.value)
        if conditional:
            texts.add(ast.unparse(ast.Assign(getattr(node, "targets", []), conditional, lineno=0)))
        return texts

    def readings(self, part: Part) -> list[list[Fact]]:
        """Return the facts that a condition is made of, as written and with its names spelt out."""
        decides = ast.unparse(part.decides).partition("\n")[0] if part.decides else ""
        readings = []
        for node in self.definitions.spellings(part.node):
            test = Part("condition", node, part.is_negated, part.operator)
            readings.append(list(facts.of_test(test, decides)))
        return [reading for reading in readings if reading]

    def keys_of_branch(self, part: Part) -> set[tuple[str, ...]]:
        """Return a branch's text, with the case in which it is evaluated."""
        cases: set[tuple[str, ...]] = {("",)}
        if part.decided_by:
            cases = set()
            for reading in self.readings(Part("condition", part.decided_by, part.is_negated)):
                cases.add(tuple(f"{fact.is_negated} {fact.text}" for fact in reading))
        keys: set[tuple[str, ...]] = set()
        for text in self.texts_of(part.node):
            keys.update((text, *case) for case in cases)
        if part.operator:  # the end of an `and`, which may once have been a part of a test
            for reading in self.readings(part):
                keys.update((fact.text, "joined") for fact in reading)
        return keys

    def nodes(self) -> Iterator[ast.AST]:
        """Yield every node of its statements, but for those of the blocks under them."""
        for statement in self._statements:
            yield from parts.headings(statement)

    @cached_property
    def _parts(self) -> list[Part]:
        all_parts: list[Part] = []
        for statement in self._statements:
            all_parts += parts.of_statement(statement)
        for node in self.nodes():
            conditional = facts.as_conditional(node)
            if conditional:
                all_parts += parts.of_statement(ast.Expr(conditional))
        return all_parts

    @cached_property
    def _facts(self) -> dict[str, list[Fact]]:
        by_text = defaultdict(list)
        for part in self._parts:
            is_joined = part.role == "branch" and part.operator
            if part.role == "condition" or is_joined:
                for reading in self.readings(part):
                    for fact in reading:
                        by_text[fact.text].append(fact)
        return by_text

    @cached_property
    def _ordered(self) -> set[str]:
        """What is compared by size, other than plain numbers."""
        sides: set[str] = set()
        for with_one_text in self._facts.values():
            sides.update(side for side in with_one_text[0].ordered if not side.isdigit())
        return sides

    @cached_property
    def _branches(self) -> set[tuple[str, ...]]:
        keys: set[tuple[str, ...]] = {(text, "joined") for text in self._facts}
        for part in self._parts:
            if part.role == "branch":
                keys |= self.keys_of_branch(part)
        return keys

    @cached_property
    def _texts(self) -> set[str]:
        texts: set[str] = set()
        for node in self.nodes():
            is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
            if is_simple or isinstance(node, ast.keyword | ast.Constant):
                texts |= self.texts_of(node)
            elif isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
                texts |= self.texts_of(node.iter)
        return texts

    @cached_property
    def _by_place(self) -> set[str]:
        """The arguments of its calls that have no keyword."""
        texts: set[str] = set()
        for node in self.nodes():
            for argument in node.args if isinstance(node, ast.Call) else ():
                texts |= self.texts_of(argument)
        return texts

    @cached_property
    def _names(self) -> set[str]:
        """The names that it reads."""
        names = set()
        for node in self.nodes():
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                names.add(parts.name_in(node))
        return names
