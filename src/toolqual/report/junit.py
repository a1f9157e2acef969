"""JUnit XML, for a CI system's test view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from toolqual.text import escape_unprintable

type JunitState = Literal["failure", "error", "skipped"] | None  # None is a pass.


@dataclass(frozen=True, slots=True)
class JunitTestCase:
    name: str
    state: JunitState = None
    kind: str = ""
    message: str = ""
    duration_s: float = 0.0


def render_junit_xml(name: str, tests: Sequence[JunitTestCase]) -> bytes:
    states = [test.state for test in tests]
    counts = {"tests": len(states), "failures": states.count("failure"), "errors": states.count("error")}
    totals = {key: str(count) for key, count in counts.items()} | {"name": escape_unprintable(name)}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(states.count("skipped")))
    for test in tests:
        names = {"classname": totals["name"], "name": escape_unprintable(test.name)}
        element = ElementTree.SubElement(suite, "testcase", names, time=f"{test.duration_s:.3f}")
        if test.state:
            message = escape_unprintable(test.message)
            ElementTree.SubElement(element, test.state, type=test.kind, message=message).text = message
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
