"""The published corpus of receipts, and one made afresh, with sockets disabled."""

import re

import corpus
import pytest
from project import Project
from published_corpus import PUBLISHED, cases_in

pytestmark = pytest.mark.usefixtures("no_network")


def result_of(directory, case):
    arguments = ["receipt", "verify", case["receipt"], "--trust", case["trust"], "--json"]
    for name, value in case["ask"].items():
        stated = [f"{key}={entry}" for key, entry in value.items()] if isinstance(value, dict) else [value]
        arguments += [f"--{name.replace('_', '-')}" + ("" if setting is True else f"={setting}") for setting in stated]
    result = Project(directory).attest(arguments, None)
    problems = [result.json["error"]] if "error" in result.json else result.json["integrity"]["problems"]
    assert result.code != 6 or result.json["claims"] == []
    corrections = re.findall(r"changes that by the rule (.*)", "\n".join(result.json.get("notes", [])))
    assert corrections == ([case["corrected_by"]] if "corrected_by" in case else [])
    return result.code, problems[0]["code"] if problems else None


@pytest.mark.parametrize("case", cases_in(PUBLISHED), ids=lambda case: case["receipt"][9:-5])
def test_a_published_receipt(case):
    assert result_of(PUBLISHED, case) == (case["exit"], case["code"])


def test_the_published_corpus_has_every_case_and_todays_receipts_agree(tmp_path):
    corpus.write(tmp_path)
    cases = cases_in(tmp_path)
    assert cases == cases_in(PUBLISHED) and sum(case["exit"] in (2, 6) for case in cases) > 60
    assert [result_of(tmp_path, case) for case in cases] == [(case["exit"], case["code"]) for case in cases]
