"""Finding a quote in text, Markdown, HTML and PDF."""

import io
import json

import pdfs
import pytest

from attest.collect.quotes import pdf
from attest.collect.quotes import reader as reading


def span(project, name, quote, *flags, code=0):
    result = project.attest(["collect", "span", f"../{name}", "--quote", quote, "--json", *flags], code).json
    return result["facts"] if code == 0 else result["error"]


@pytest.mark.parametrize(
    ("source", "quote"),
    [
        ("Free cancellation\r\n   within 24\u00a0hours.", "free cancellation within 24 hours"),
        ("Free cancel-\nlation today", "Free cancellation today"),
        ("A non-\nsmoking room", "A non-smoking room"),
        ("A con\u00adfirmed o\ufb03ce", "confirmed office"),
        ("The guest\u2019s \u201croom\u201d \u2013 free", 'guest\'s "room" - free'),
        ("预订后２４ 小时内，可免费\n取消。", "24小时内,可免费取消"),
        ("cafe\u0301 open", "caf\u00e9 open"),
        ("Fees:\n- 5 per bag", "5 per bag"),
    ],
)
def test_typesetting_does_not_defeat_a_match(project, source, quote):
    project.write("../s.txt", source)
    assert span(project, "s.txt", quote)["line"] >= 1


@pytest.mark.parametrize(
    ("source", "quote"),
    [
        ("Cancel within 24 hours.", "Cancel within 48 hours"),
        ("Pets are not allowed here.", "Pets are allowed here"),
        ("Pets are not allowed here.", "allowed here"),
        ("Guests can't cancel.", "Guests can"),
        ("It is non-refundable today.", "refundable today"),
        ("It is unavailable today.", "available today"),
        ("Cancel within 124 hours.", "24 hours"),
        ("Cancel within 2.4 hours.", "4 hours"),
        ("It costs $5,000 a year.", "It costs $5"),
        ("It costs $5 million.", "It costs $5"),
        ("Store at -5 degrees.", "5 degrees"),
        ("It takes 3-5 days.", "5 days"),
        ('It is not "refundable" today.', "refundable"),
        ("The balance is -$50 today.", "$50"),
        ("It costs HK$50 today.", "$50"),
        ("It takes twenty four hours.", "four hours"),
        ("押金为 500 万元", "押金为 500"),
        ("Rooms 1 2 3 are shut.", "Rooms 12 3"),
        ("特价房不可免费取消。", "免费取消"),
        ("二十四小时内", "四小时内"),
    ],
)
def test_another_meaning_does(project, source, quote):
    project.write("../s.txt", f"An opening line.\n\n{source}\n\nA closing line.")
    error = span(project, "s.txt", quote, code=2)
    assert error["code"] == "quote-not-found" and f'at line 3: "{source}"' in error["message"]
    assert project.size() == 0


MARKDOWN = """---
title: hidden words
---
# Terms

Intro.

## Fees, in brief

Changes are **free**
for [members](https://x.example)[^m].

| Fare | Fee (USD) |
|---|---|
| Basic | 50[^t] |
| Flex | ~~20~~ 0 |

[^m]: Gold only.
[^t]: Plus tax.
"""
HTML = """<!doctype html><title>hidden words</title><script>hidden words</script>
<h2>Fees, in brief</h2><p hidden>hidden words<p style="display: none">hidden words
<p>Changes are <b>free</b>
for&nbsp;members<sup><a href="#m">1</a></sup>.
<table><tr><th>Fare<th>Fee (USD)
<tr><td>Basic<td>50<sup>2</sup>
<tr><td>Flex<td><del>20</del> 0</table>
<ol><li id="m">Gold only.</ol><p><sup>2</sup> Plus tax.
"""


@pytest.mark.parametrize(("name", "text", "lines"), [("s.md", MARKDOWN, (10, 15)), ("s.html", HTML, (3, 6))], ids="mh")
def test_markup_gives_lines_headings_cells_and_footnotes(project, name, text, lines):
    project.write(f"../{name}", text)
    facts = span(project, name, "Changes are free for members")
    assert (facts["line"], facts["heading"], facts["footnotes"]) == (lines[0], "Fees, in brief", ["Gold only."])
    cell = span(project, name, "50")
    assert [cell[field] for field in ("quote", "line", "table", "row", "column")] == ["50", lines[1], 1, 2, 2]
    assert (cell["headers"], cell["footnotes"]) == (["Fee (USD)", "Basic"], ["Plus tax."])
    for unseen in ("hidden words", "20"):
        assert span(project, name, unseen, code=2)["code"] == "quote-not-found"


def test_merged_cells_keep_their_headers(project):
    head = "<thead><tr><th rowspan=2>Fare<th colspan=2>Fee<tr><th>Web<th>Phone</thead>"
    project.write(
        "../s.html", f"<table><caption>2031</caption>{head}<tr><td rowspan=2>Basic<td>5<td>6<tr><td>7<td>8</table>"
    )
    assert span(project, "s.html", "8")["headers"] == ["Fee", "Phone", "Basic", "2031"]


def test_a_pdf_in_english(project):
    project.write("../p.pdf", pdfs.policy())
    facts = span(project, "p.pdf", "Free cancellation within 24 hours")
    assert (facts["page"], facts["quote"]) == (2, "Free cancellation within 24 hours")
    assert facts["sentence"].endswith("applies to every room.")
    cell = span(project, "p.pdf", "50")
    assert [cell[field] for field in ("quote", "page", "table", "row", "column")] == ["50", 3, 1, 2, 2]
    assert (cell["headers"], cell["footnotes"]) == (["Change fee (USD)", "Basic"], ["Taxes are not refunded."])
    assert span(project, "p.pdf", "501", code=2)["code"] == "quote-not-found"


def test_a_pdf_in_chinese(project):
    project.write("../p.pdf", pdfs.chinese_policy())
    assert span(project, "p.pdf", "预订后24小时内可免费取消")["page"] == 2
    cell = span(project, "p.pdf", "300")
    assert (cell["headers"], cell["footnotes"]) == (["改签费（元）", "基础"], ["税费不予退还。"])


def test_a_quote_that_stands_twice_needs_a_locator(project):
    project.write("../p.pdf", pdfs.policy())
    error = span(project, "p.pdf", "Call us", code=2)
    assert error["code"] == "ambiguous-quote" and "--locator: 'page 1' (match 1), 'page 3'" in error["hint"]
    assert [span(project, "p.pdf", "Call us", "--locator", locator)["page"] for locator in ("Page=3", "match 1")] == [
        3,
        1,
    ]
    assert "it is at" in span(project, "p.pdf", "Call us", "--locator", "page 2", code=2)["hint"]


def test_the_revision_and_a_snapshot_are_recorded(project):
    project.write("../s.txt", "Before. The quote. After.")
    dates = "--revision v7 --valid-at 2024-01-01 --expires-at 2099-01-01 --scope tenant=acme"
    entry = project.attest(f"collect span ../s.txt --quote 'The quote' --ref https://wiki.example/a {dates}").id
    shown = project.json(f"show {entry}")
    assert [shown["source"][field] for field in ("ref", "revision", "locator")] == [
        "https://wiki.example/a",
        "v7",
        "line 1",
    ]
    assert (shown["valid_at"][:4], shown["expires_at"][:4], shown["scope"]["tenant"]) == ("2024", "2099", "acme")
    assert project.attest(f"show {entry} --snapshot source").out == project.read("../s.txt")
    assert json.loads(project.attest(f"show {entry} --snapshot passage").out)["before"] == "Before. "


def test_200_pages_are_read_once_for_50_quotes(project, monkeypatch):
    project.write(
        "../big.pdf", pdfs.pdf(*([f"Clause {number} sets a fee of {7 * number} dollars."] for number in range(1, 201)))
    )
    reads, real = [], pdf.read_pdf
    monkeypatch.setattr(pdf, "read_pdf", lambda *arguments: reads.append(1) or real(*arguments))
    for page in range(4, 201, 4):
        reading._recent.clear()
        assert span(project, "big.pdf", f"Clause {page} sets")["page"] == page
    assert reads == [1]


def scanned():
    from PIL import Image

    Image.new("RGB", (200, 200), "white").save(scan := io.BytesIO(), "PDF")
    return scan.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.pdf", lambda: pdfs.pdf(["words"], encrypt="a password"), "encrypted"),
        ("p.pdf", scanned, "a scan"),
        ("p.pdf", lambda: pdfs.policy()[:900], "broken or cut off"),
        ("p.pdf", lambda: b"<html>Sign in</html>", "broken or cut off"),
        ("p.docx", lambda: b"PK\x03\x04\x14\0", "office document"),
    ],
)
def test_a_source_that_cannot_be_read_names_the_cause(project, name, content, words):
    project.write(f"../{name}", content())
    assert words in project.refused(f"collect span ../{name} --quote words", "bad-source")


def test_a_denial_reaches_over_an_indent_and_not_into_the_next_cell(project):
    project.write("../s.html", f"<p>It is not\n{' ' * 60}refundable.<table><tr><td>No<td>Free wifi</table>")
    assert span(project, "s.html", "refundable", code=2)["code"] == "quote-not-found"
    assert span(project, "s.html", "Free wifi")["column"] == 2
