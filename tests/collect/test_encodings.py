"""Each format in each encoding that tools and editors write, and the error for a file that is in none."""

import json

import pytest

from attest import AttestError
from attest.collect.quotes.reader import source_from_bytes
from attest.collect.redact import Redactor
from attest.collect.reports.reader import Reports

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# The encoding of the bytes, the one that the file declares, and a name that needs it.
LEGACY = [
    ("latin-1", "ISO-8859-1", "café"),
    ("cp1252", "windows-1252", "“café” €"),
    ("shift_jis", "Shift_JIS", "表示 C:\\a~b"),
    ("gbk", "GBK", "中文"),
    ("euc_kr", "EUC-KR", "한국어"),
]
# Saved again in another encoding, with the declaration left as it was.
STALE = [*((encoding, "UTF-8", "café 中文") for encoding in UNICODE), ("utf-8", "UTF-16", "café 中文")]


def junit(name, declared="UTF-8", doctype=""):
    body = f'<testsuite>\r\n<testcase name="{name}"><failure/></testcase></testsuite>'
    return f'\r\n<?xml version="1.0" encoding="{declared}"?>{doctype}\r\n{body}'


def cyclonedx(name, declared="UTF-8", doctype=""):
    body = f"<components>\r\n<component><name>{name}</name></component></components>"
    root = f'<bom xmlns="http://cyclonedx.org/schema/bom/1.5">{body}</bom>'
    return f'\r\n<?xml version="1.0" encoding="{declared}"?>{doctype}\r\n{root}'


@pytest.fixture
def read_report(tmp_path):
    def read(data):
        (tmp_path / "report").write_bytes(data)
        reports = Reports(Redactor(), "error", lambda _: None)
        reports.read(tmp_path / "report", "report")
        return reports

    return read


@pytest.mark.parametrize(("encoding", "declared", "name"), [*LEGACY, *STALE])
def test_junit_and_its_snapshot(read_report, encoding, declared, name):
    reports = read_report(junit(name, declared).encode(encoding))
    assert reports.facts()["failing_tests"] == [name]
    assert reports.attachments[0].content == junit(name, "utf-8").lstrip().encode()


def test_cyclonedx_xml(project):
    for encoding, declared, name in [*LEGACY, *STALE, ("utf-8", "ISO-8859-1", "café")]:
        project.write("../bom.xml", cyclonedx(name, declared).encode(encoding))
        assert name in project.json("collect sbom ../bom.xml")["facts"]["packages"], (encoding, declared)


@pytest.mark.parametrize(("encoding", "declared", "name"), [*LEGACY, *STALE, ("utf-8", "us-ascii", "café")])
def test_html(encoding, declared, name):
    page = f'<html><head><meta charset="{declared}"></head>\r\n<p>Visit {name} today.</p>'
    (place,) = source_from_bytes(page.encode(encoding), "page.html", print).find("Visit").places
    assert (place.sentence, place.locator) == (f"Visit {name} today.", "line 2")


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize(
    "text",
    ["1..1\r\nnot ok 1 - café\r\n", '\r\n{"results": {"tests": [{"name": "café", "status": "failed"}]}}'],
    ids=["tap", "ctrf"],
)
def test_reports_that_declare_nothing(read_report, text, encoding):
    assert read_report(text.encode(encoding)).facts()["failing_tests"] == ["café"]


@pytest.mark.parametrize("stray", [b"caf\xe9", b"\0\0", bytes(4096)], ids=["latin-1", "two zeros", "padding"])
def test_stray_bytes_do_not_spoil_console_output(read_report, stray):
    assert read_report(stray + b"\n1..1\nok 1\n" + stray).facts()["passed"] == 1


@pytest.mark.parametrize(("encoding", "bad"), [("utf-8", b"\xff"), ("gbk", b"\xff"), ("utf-16-be", b"\xdc\x00")])
def test_a_bad_byte_far_into_a_report_is_placed(read_report, encoding, bad):
    cases = f'<testcase name="{"中" * 1000}"/>\n' * 1100
    good = f'<?xml version="1.0" encoding="{encoding}"?><testsuite>\n{cases}'.encode(encoding)
    with pytest.raises(AttestError, match=r"report:1102: .* cannot be decoded: this is not .*save the file as UTF-8"):
        read_report(good + bad + "</testsuite>".encode(encoding))


@pytest.mark.parametrize(
    ("collector", "text", "code", "error"),
    [
        ("sbom", cyclonedx("café"), "bad-report", "file:4: this is not UTF-8"),
        ("sbom", cyclonedx("café", "us-ascii"), "bad-report", "file:4: this is not us-ascii"),
        ("sbom", cyclonedx("café", "zlib"), "bad-report", "file:1: unknown encoding 'zlib'"),
        ("vex", '{\n"author": "José"}', "bad-report", "file:2: this is not UTF-8"),
        ("attestation", '{\n"author": "José"}', "bad-attestation", "file:2: this is not UTF-8"),
    ],
)
def test_undecodable_input_names_the_line_and_the_fix(project, collector, text, code, error):
    project.write("../file", text.encode("latin-1"))
    refusal = project.refused(f"collect {collector} ../file", code)
    assert error in refusal and "save the file as UTF-8" in refusal


@pytest.mark.parametrize(
    ("collector", "make", "cause"), [("report", junit, "entities"), ("sbom", cyclonedx, "Entities")]
)
def test_entities_are_refused_in_any_encoding(project, collector, make, cause):
    for encoding in ("gbk", "utf-16"):
        project.write("../file", make("中&a;", encoding, '<!DOCTYPE x [<!ENTITY a "b">]>').encode(encoding))
        assert cause in project.refused(f"collect {collector} ../file", "bad-report")


def test_the_hint_for_an_unknown_format_lists_them_all(read_report):
    with pytest.raises(AttestError, match=r"JSON of no known format.*JUnit XML, .*SARIF, .* and Go's cover profile"):
        read_report(json.dumps({"passed": 1}).encode())
