"""Which twin, and which of its variants, to run next for the changed lines that have not run."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphgate.change import coverage, words
from graphgate.change.coverage import Candidate, Guess
from graphgate.change.lines import Change, Lines
from graphgate.change.source import Source, source_if_sound
from graphgate.change.statements import Statement
from graphgate.common import project
from graphgate.launch import ports
from graphgate.model import files as model_files
from graphgate.suite import layout
from graphgate.suite.load import Suite, Variant, read_suite
from graphgate.tools.mentions import Mention, Mentions
from graphgate.twins import architectures
from graphgate.twins.twin import Twin, booleans

ANY_TWIN = "cpu-twin"
_MOST_TYPES = 2  # that are tried for one file; a helper may have dozens of users
_MOST_KEYS = 2  # of a config, that are switched for one file


@dataclass
class Pick:
    suite: str
    variants: list[str]
    why: str
    model: str | None = None  # in place of the suite's
    is_a_guess: bool = False  # another twin may run the same lines just as well
    withheld: list[str] = field(default_factory=list)  # chosen too, but they'd open a port to all


@dataclass
class _Need:
    file: str
    mask: int  # any of these candidates would do


@dataclass
class Chooser:
    """Each call of `next` gives a pick that no earlier one gave."""

    change: Change
    start: Path  # the package before the change
    package: Path
    _tried: int = 0
    _types_tried: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._map = coverage.shipped()
        self._bits = {one: 1 << index for index, one in enumerate(self._map.candidates)}
        names = dict.fromkeys(one.suite for one in self._bits)
        self._suites = {name: _shipped(name) for name in names}
        self._plain = self._mask_of(lambda variant: not variant.optional)
        self._on_loopback = self._mask_of(_is_one_server)
        self._guesses: dict[str, dict[int, Guess]] = {}
        self._statements: dict[str, dict[int, Statement]] = {}
        self._mentions = Mentions(self._map, self._suites)
        self._lasting: list[_Need] = []  # these stand even when every changed line has run
        for name, file in self.change.files.items():
            source = Source((self.package / name).read_bytes())
            self._guesses[name] = self._map.guesses(name, source, set(file.lines))
            self._statements[name] = source.by_line
            self._mentions.note(name, source, file.lines, self._guesses[name])
            if removed := [line for sign, line, _ in file.diff if sign == "-"]:
                self._note_the_old_code(name, removed)
        self._lasting += [_Need(one.file, one.mask & one.possible) for one in self._mentions.all]

    def _mask_of(self, is_wanted: Callable[[Variant], bool]) -> int:
        variants = {bit: self._suites[c.suite].variants[c.variant] for c, bit in self._bits.items()}
        return sum(bit for bit, variant in variants.items() if is_wanted(variant))

    def _note_the_old_code(self, name: str, removed: list[int]) -> None:
        """A deleted branch, or a changed condition, is tested where the branch used to run."""
        old = source_if_sound((self.start / name).read_bytes())
        guesses = self._map.guesses(name, old, set())
        for guess in filter(None, map(guesses.get, removed)):
            self._lasting += [_Need(name, mask) for mask in (guess.likely, *guess.governed)]
        self._mentions.note(name, old, removed, guesses)

    def next(self, left: Lines) -> Pick | None:
        """Choose for the lines that have not run. No variant to be run listens on the network."""
        pick = self._next(left)
        if pick and not ports.has_only_loopback():
            variants = _shipped(pick.suite).variants
            pick.withheld = [name for name in pick.variants if not _is_one_server(variants[name])]
            pick.variants = [name for name in pick.variants if name not in pick.withheld]
        return pick

    def _next(self, left: Lines) -> Pick | None:
        """Try the model's own twin, then what should reach the lines, then what might."""
        likely, near = [need for need in self._lasting if not need.mask & self._tried], []
        for name, lines in left.items():
            for guess in filter(None, map(self._guesses[name].get, lines)):
                if guess.likely and not guess.likely & self._tried:
                    likely.append(_Need(name, guess.likely))
                else:
                    near += [_Need(name, m) for m in guess.others if m and not m & self._tried]
        likely = [_Need(need.file, need.mask & self._on_loopback or need.mask) for need in likely]
        # A guess opens no port to the network. The plain variants go first, as they may be enough.
        near = [_Need(need.file, need.mask & self._on_loopback) for need in near]
        near = [need for need in near if need.mask & self._plain] or near
        return (
            self._own_twin(likely)
            or self._cheapest(likely, "as it should run the changes in")
            or _as_a_guess(self._other_twin(left))
            or self._switched_twin(left)
            or _as_a_guess(self._cheapest(near, "as it runs code near the changes in"))
            or _as_a_guess(self._any())
        )

    def _own_twin(self, likely: list[_Need]) -> Pick | None:
        for name in self.change.files:
            for model in _twins(architectures.served_by(self.package / name)):
                for suite in self._suites:
                    if self._suites[suite].spec.model == model and model not in self._types_tried:
                        return self._pick(suite, likely, f"as it serves the model in {name}")
        return None

    def _other_twin(self, left: Lines) -> Pick | None:
        for name in left:
            for model in _twins(architectures.touched_by(self.package, name))[:_MOST_TYPES]:
                if model in self._types_tried:
                    continue
                why = f"as it serves a model that uses {name}"
                for suite in self._suites:
                    if self._suites[suite].spec.model == model:
                        return self._pick(suite, [], why)
                return self._new_twin(model, name, why)
        return None

    def _switched_twin(self, left: Lines) -> Pick | None:
        """A line may depend on a key of the model's config that its twin has the other way."""
        for name in self.change.files:
            names = []
            for statement in filter(None, map(self._statements[name].get, left.get(name, ()))):
                names += words.around(statement)
            for model in _twins(architectures.served_by(self.package / name))[:1]:
                config = booleans(model_files.read_json(model, "config.json") or {})
                keys = [
                    key
                    for key in dict.fromkeys(names + self._mentions.names[name])
                    if key in config
                ]
                for key in keys[:_MOST_KEYS]:
                    twin = (Twin.named(model) or Twin()).switched(key, on=not config[key]).name
                    if twin not in self._types_tried:
                        return self._new_twin(twin, name, f"as changes in {name} depend on {key}")
        return None

    def _new_twin(self, model: str, file: str, why: str) -> Pick:
        self._types_tried.add(model)
        pick = Pick(ANY_TWIN, _usual(_shipped(ANY_TWIN)), why, model)
        return self._with(pick, [one for one in self._mentions.all if one.file == file])

    def _with(self, pick: Pick, mentioned: list[Mention]) -> Pick:
        wanted = self._mentions.variants(mentioned, pick.suite, _shipped(pick.suite), pick.variants)
        for variant, name in wanted.items():
            pick.variants += [] if variant in pick.variants else [variant]
            pick.why += f", and {variant} because the changed code uses {name}"
        return pick

    def _cheapest(self, needs: list[_Need], why: str) -> Pick | None:
        best = self._best(needs, list(self._bits))
        if not best:
            return None
        of_suite = sum(bit for one, bit in self._bits.items() if one.suite == best.suite)
        files = dict.fromkeys(need.file for need in needs if need.mask & of_suite)
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        return self._pick(best.suite, needs, f"{why} {next(iter(files))}{more}")

    def _any(self) -> Pick | None:
        """The map may be out of date, so one twin always runs. It is one that uses the files."""
        if self._tried or self._types_tried:
            return None
        used = [name for name in self.change.files if name in self._map.files]
        needs = [_Need(name, self._map.files[name].mask & self._plain) for name in used]
        first = self._best(needs, list(self._bits)) or self._map.candidates[0]
        self._tried |= self._bits[first]
        self._types_tried.add(self._suites[first.suite].spec.model)
        return Pick(first.suite, [first.variant], "as no twin is known to run the change")

    def _best(self, needs: list[_Need], among: list[Candidate]) -> Candidate | None:
        """The one that meets the most needs for its minutes, or else the first of those."""
        worth: dict[Candidate, float] = defaultdict(float)
        for one in among:
            for need in needs:
                if need.mask & self._bits[one] & ~self._tried:
                    worth[one] += 1 / max(1, round(one.seconds / 60))
        return max(worth, key=worth.__getitem__, default=None)

    def _pick(self, suite: str, needs: list[_Need], why: str) -> Pick:
        """A line that the plain server runs may go wrong only under the graph, so both run."""
        own = [one for one in self._bits if one.suite == suite]
        usual = [one for one in own if one.variant in _usual(self._suites[suite])]
        if not any(need.mask & self._bits[one] for need in needs for one in own):
            chosen = usual
        else:
            chosen = [one for one in usual if self._best(needs, [one])]
        chosen = [one for one in chosen if not self._bits[one] & self._tried]
        self._tried |= sum(self._bits[one] for one in chosen)
        while best := self._best([need for need in needs if not need.mask & self._tried], own):
            chosen.append(best)
            self._tried |= self._bits[best]
        self._types_tried.add(self._suites[suite].spec.model)
        pick = Pick(suite, [one.variant for one in chosen], why)
        on_it = sum(self._bits[one] for one in own)
        return self._with(pick, [one for one in self._mentions.all if one.possible & on_it])


def _as_a_guess(pick: Pick | None) -> Pick | None:
    return replace(pick, is_a_guess=True) if pick else None


def _shipped(name: str) -> Suite:
    return read_suite(project.named_suites([project.SHIPPED])[name])[0]


def _is_one_server(variant: Variant) -> bool:
    return layout.servers(variant.args) == [None] and layout.nodes(variant.args, None) == 1


def _usual(suite: Suite) -> list[str]:
    return [name for name, variant in suite.variants.items() if not variant.optional]


def _twins(types: list[str]) -> list[str]:
    return [Twin.of_type(one).name for one in types]
