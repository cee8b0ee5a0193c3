"""Judges the replies to requests with a variant's fields: alone, and beside the other build's."""

import math
from collections.abc import Iterable, Iterator

from graphgate.steps.fields import records
from graphgate.steps.fields.records import AllReplies, FieldReply
from graphgate.steps.probes import drift
from graphgate.steps.step import HELD, Judgement
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

_LONGEST_VALUE = 120  # characters


def alone(ours: AllReplies, folder: VariantFolder) -> Judgement:
    """Find the fields that no answered request had. Errors count only with no other build."""
    fields = folder.variant.expect.fields
    replies = list(ours.by_case.values())
    judgement = Judgement([HELD, *_refusals(replies, fields)])
    for reply in replies:
        if reply.is_broken:
            judgement.if_uncompared.append(_broken("fail", reply, fields))
            return judgement
    verdict: Verdict = "warn"
    if folder.manifest.against:
        verdict = "error"
    judgement.if_uncompared.append(finding(verdict, "fields_not_compared", fields=fields))
    return judgement


def _refusals(replies: list[FieldReply], fields: Iterable[str]) -> Iterator[Finding]:
    """Say of each field whether no interface has it, or whether requests with it were refused."""
    for name in fields:
        carrying = [reply for reply in replies if name in reply.carried]
        refused = [reply for reply in carrying if reply.is_refused]
        if not carrying:
            yield finding("error", "field_unknown", field=name)
        elif refused:
            verdict: Verdict = "warn"
            if len(refused) == len(carrying):
                verdict = "error"
            facts = {"field": name, "case": refused[0].case, "problem": refused[0].problem}
            yield finding(verdict, "field_refused", are_all=verdict == "error", **facts)


def _broken(verdict: Verdict, reply: FieldReply, fields: object) -> Finding:
    """Tell of a request that ended in an error of the server's own."""
    facts = {"case": reply.case, "status": reply.status, "problem": reply.problem}
    return finding(verdict, "fields_break_it", fields=fields, **facts)


def beside(ours: AllReplies, theirs: AllReplies, folder: VariantFolder, other: Side) -> Judgement:
    """Hold each whole reply to the other build's. Only the first of each kind of fault is told."""
    comparison = _Comparison(ours, theirs, folder, other)
    by_kind: dict[tuple[str, str], Finding] = {}
    for fault in comparison.faults():
        by_kind.setdefault((fault.verdict, fault.kind), fault.model_copy(update={"side": "build"}))
    return Judgement([*by_kind.values()] or [comparison.reach()])


class _Comparison:
    """The replies of two builds to the same requests."""

    def __init__(
        self, ours: AllReplies, theirs: AllReplies, folder: VariantFolder, other: Side
    ) -> None:
        self._ours = ours
        self._theirs = theirs
        self._fields = folder.variant.expect.fields
        self._against = other.label
        self._limits = drift.limits(folder, other)
        if self._limits.may_tip:
            self._limits = self._limits.loose
        self._compared: list[FieldReply] = []  # ours that carried a field

    def faults(self) -> Iterator[Finding]:
        """Yield what is wrong with each reply, and what keeps the fields from being compared."""
        for case, reply in self._ours.by_case.items():
            theirs = self._theirs.by_case.get(case)
            if reply.is_broken:
                is_new = theirs and not theirs.is_broken
                yield _broken("fail" if is_new else "error", reply, self._fields)
            elif theirs and theirs.is_answered:
                yield from self._beside_an_answer(reply, theirs)
        for name in self._fields:
            is_answered = _has_an_answer(name, self._ours.by_case.values())
            if is_answered and not _has_an_answer(name, self._compared):
                yield finding("error", "fields_not_compared", fields={name: self._fields[name]})

    def reach(self) -> Finding:
        """Say how many replies agreed."""
        if not self._compared:
            return HELD
        facts = {"count": len(self._compared), "fields": self._fields, "against": self._against}
        return finding("pass", "fields_agree", **facts)

    def _beside_an_answer(self, reply: FieldReply, theirs: FieldReply) -> Iterator[Finding]:
        """Compare a reply that is not broken with one that the other build answered."""
        is_new = not set(theirs.carried).issuperset(reply.carried)  # the change adds a field
        facts = {"case": reply.case, "fields": self._fields, "against": self._against}
        if reply.is_refused:
            if not is_new:
                yield finding("fail", "fields_now_refused", problem=reply.problem, **facts)
            return
        if reply.carried:
            self._compared.append(reply)
        places = list(theirs.values)
        if is_new:
            places = [place for place in places if place in reply.values]
        else:
            places += self._stray_places(reply)
        place = self._first_difference(reply, theirs, places)
        if place:
            is_steady = self._is_steady(reply.path)
            yield finding(
                "fail" if is_steady else "error",
                "fields_changed",
                part=place,
                ours=repr(reply.values.get(place))[:_LONGEST_VALUE],
                theirs=repr(theirs.values.get(place))[:_LONGEST_VALUE],
                is_new=is_new,
                is_steady=is_steady,
                **facts,
            )
        if reply.kind == records.TEXT and not is_new:
            added = self._passed_over_additions(reply)
            if added:
                yield finding("error", "fields_add_what_varies", parts=added, **facts)

    def _passed_over_additions(self, reply: FieldReply) -> list[str]:
        """Return the keys that the fields add to a reply, and that are not compared.

        SGLang gives some of its times only now and then, so every other reply has a say.
        """
        added = set(reply.passed_over)
        for other in [*self._ours.by_case.values(), *self._theirs.by_case.values()]:
            if other.path != reply.path:
                continue
            if not other.carried:
                added -= set(other.passed_over)
            elif other.kind == records.TEXT_AGAIN:
                added &= set(other.passed_over)
        return sorted(added)

    def _stray_places(self, reply: FieldReply) -> list[str]:
        """Return the reply's places that the other build has in any of its replies on that path.

        A key that is wholly new harms no client. One that turns up in the wrong reply is a leak.
        """
        known: set[str] = set()
        for theirs in self._theirs.by_case.values():
            if theirs.path == reply.path:
                known.update(theirs.values)
        return [place for place in reply.values if place in known]

    def _is_steady(self, path: str) -> bool:
        """Say whether a healthy server gives the same reply each time, by the other build's."""
        first = self._theirs.to(records.TEXT, path)
        again = self._theirs.to(records.TEXT_AGAIN, path)
        if not (self._limits.is_twin and first and again):
            return False
        return not self._first_difference(first, again, first.values)

    def _first_difference(
        self, reply: FieldReply, other: FieldReply, places: Iterable[str]
    ) -> str | None:
        """Return the first of these places at which two replies differ."""
        limit = self._limits.tolerance
        for place in places:
            ours = reply.values.get(place)
            theirs = other.values.get(place)
            if isinstance(ours, float) and isinstance(theirs, float):
                if not math.isclose(ours, theirs, rel_tol=limit, abs_tol=limit):
                    return place
            elif ours != theirs:
                return place
        return None


def _has_an_answer(field: str, replies: Iterable[FieldReply]) -> bool:
    """Say whether one of these requests carried a field, and was answered."""
    return any(reply.is_answered and field in reply.carried for reply in replies)
