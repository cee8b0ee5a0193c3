"""junit.xml: a suite for each variant, and a case for everything that was judged."""

from xml.etree import ElementTree as Tree

from graphgate.reports.wording import visible
from graphgate.store.result import Check, Result

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def document(result: Result) -> bytes:
    root = Tree.Element("testsuites", name="graphgate")
    for name, variant in result.variants.items():
        cases = {key if kind == "eval" else f"{kind} {key}": c for kind, key, c in variant.parts()}
        _add_suite(root, name, cases, variant)
    if all(variant.verdict != result.verdict for variant in result.variants.values()):
        _add_suite(root, "graphgate", {}, result)
    _count(root)
    Tree.indent(root)
    return bytes(Tree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add_suite(root: Tree.Element, name: str, cases: dict[str, Check], whole: Check) -> None:
    if all(check.verdict != whole.verdict for check in cases.values()):
        cases = cases | {"run": whole}  # a verdict that no part carries, such as a missing shard
    suite = Tree.SubElement(root, "testsuite", name=name)
    for key, check in cases.items():
        seconds = f"{getattr(check, 'seconds', 0) or 0:g}"
        case = Tree.SubElement(suite, "testcase", classname=name, name=visible(key), time=seconds)
        if check.verdict in _TAGS:
            Tree.SubElement(case, _TAGS[check.verdict], message=visible(check.reason))
        elif check.reason:
            Tree.SubElement(case, "system-out").text = visible(f"{check.verdict}: {check.reason}")
    _count(suite)


def _count(element: Tree.Element) -> None:
    for attribute, tag in {"tests": "testcase", **_TOTALS}.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
