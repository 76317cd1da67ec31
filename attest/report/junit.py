"""A verdict for a CI system's test tab. Whatever is not verified is a failure there, since a skip shows green."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from attest.model.results.verdict import Verdict
from attest.model.vocabulary import Status
from attest.report import outline
from attest.report.text import harmless


def render(verdict: Verdict) -> str:
    # The verdict is a case too: an outcome or a recipient's doubt can lower it while every claim holds.
    cases = [
        ("attest", "verdict", verdict.status, outline.of_verdict(verdict)),
        *(("attest.claims", harmless(each.id), each.status, outline.of_claim(each)) for each in verdict.claims),
    ]
    errors = int(not verdict.integrity.ok)
    failures = sum(status is not Status.SUCCESS_VERIFIED for _, _, status, _ in cases) - errors
    counts = {"name": "attest", "tests": str(len(cases)), "failures": str(failures), "errors": str(errors)}
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts)
    for group, name, status, parts in cases:
        case = SubElement(suite, "testcase", classname=group, name=name)
        if status is Status.SUCCESS_VERIFIED:
            details = SubElement(case, "system-out")
        else:
            details = SubElement(case, "error" if errors else "failure", type=status.value, message=status.value)
        details.text = "\n".join(f"{label}: {line}" for label, lines in parts for line in lines)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
