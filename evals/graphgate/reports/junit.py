"""junit.xml: a suite for each variant, and a case for everything that was judged."""

from xml.etree import ElementTree as Tree

from graphgate.reports.wording import visible
from graphgate.store.result import Check, Result

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}  # by verdict
# The attributes of a suite, each with the tag that it counts.
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def document(result: Result) -> bytes:
    """Render the whole file."""
    root = Tree.Element("testsuites", name="graphgate")
    for variant_name, variant in result.variants.items():
        cases = {}
        for section, name, check in variant.parts():
            if section == "eval":
                cases[name] = check
            else:
                cases[f"{section} {name}"] = check
        if result.twin_of:  # a dashboard would take it for the GPU's test of that name
            variant_name += " on the twin"
        _add_suite(root, variant_name, cases, variant)
    # If no variant has the run's verdict, the file would not show it. So it gets its own suite.
    if all(variant.verdict != result.verdict for variant in result.variants.values()):
        _add_suite(root, "graphgate", {}, result)
    _add_totals(root)
    Tree.indent(root)
    return bytes(Tree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add_suite(root: Tree.Element, name: str, cases: dict[str, Check], whole: Check) -> None:
    """Add a suite with these cases. `whole` is the variant or the run to which they belong.

    If no case has the verdict of `whole`, a case named `run` is added to show it.
    """
    if all(check.verdict != whole.verdict for check in cases.values()):
        cases = cases | {"run": whole}  # as when a shard is missing
    suite = Tree.SubElement(root, "testsuite", name=name)
    for key, check in cases.items():
        seconds = f"{getattr(check, 'seconds', 0) or 0:g}"
        case = Tree.SubElement(suite, "testcase", classname=name, name=visible(key), time=seconds)
        if check.verdict in _TAGS:
            Tree.SubElement(case, _TAGS[check.verdict], message=visible(check.reason))
        elif check.reason:
            Tree.SubElement(case, "system-out").text = visible(f"{check.verdict}: {check.reason}")
    _add_totals(suite)


def _add_totals(element: Tree.Element) -> None:
    """Count the cases and their outcomes below an element, and set them as its attributes."""
    for attribute, tag in _TOTALS.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
