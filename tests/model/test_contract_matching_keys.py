"""The keys that say what evidence must be about: `matrix`, `builds` and `project`."""

import pytest

from attest.errors import AttestError
from attest.model.contract.load import load_contract

SHORT = "task_type: t\nrequired: [a]\n"


def claim(*lines):
    return "claims:\n  c:\n    required: [a]\n" + "".join(f"    {line}\n" for line in lines)


MISTAKES = [
    (claim("matrix: {}"), 4, "the matrix is empty"),
    (claim("matrix:", "  python: []"), 5, "no values for 'python'"),
    (claim("matrix: {python: 3.12}"), 4, "needs a list"),
    (claim("matrix: {python: [3.12, '3.12']}"), 4, "repeats '3.12'"),
    (claim("matrix: {python: ['${scope.x}']}"), 4, "fixed values"),
    (claim("matrix: {run_id: [a, b]}"), 4, "fills in run_id=a"),
    (claim("matrix: {environment: [staging, ci]}"), 4, "fills in environment=ci"),
    (claim("matrix: {platform: [linx]}"), 4, "did you mean 'linux'"),
    (claim("matrix: {platform: [darwin]}"), 4, "did you mean 'macos'"),
    (claim("matrix: {platform: [linux/x86_64]}"), 4, "did you mean 'amd64'"),
    (claim("matrix: {python: [a]}", "scope: {python: a}"), 3, "'scope' also fixes it"),
    (claim("matrix: {python: [a]}", "binding: python"), 3, "'binding' also fixes it"),
    (claim("matrix: {python: [a]}") + "gates:\n  g: {binding: python}\n", 6, "'binding' also fixes it"),
    (claim(f"matrix: {{a: {list(range(16))}, b: {list(range(17))}}}"), 4, "272 cells"),
    (claim() + "  d:\n    requires: c\n    matrix: {a: [b]}\n", 6, "no required evidence"),
    (claim("about: {source_of: c, builds: newest}"), 4, "choose from: all, latest"),
    (SHORT + "project: /srv/cart\n", 3, "cannot name a project"),
    (SHORT + "project: svc/../cart\n", 3, "cannot name a project"),
    (SHORT + "project: ''\n", 3, "cannot name a project"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISTAKES)
def test_a_mistake_is_refused_on_its_line(text, line, words):
    with pytest.raises(AttestError) as caught:
        load_contract(text, "attest.yaml")
    assert caught.value.message.startswith(f"attest.yaml:{line}: ")
    assert words in f"{caught.value.message} {caught.value.hint}"


def test_a_requirement_inherits_its_claims_matrix_and_a_rule_does_not():
    text = """
    claims:
      c:
        matrix: {platform: [linux, macos/arm64], python: [3.10]}
        required: [a, {type: b, matrix: {platform: [linux], db: [pg]}}]
        rules: {budget: {calls: 3}}
    """
    inherits, overrides, rule = load_contract(text, "attest.yaml").claims["c"].requirements
    assert inherits.matrix == {"platform": ("linux", "macos/arm64"), "python": ("3.10",)}
    assert overrides.cells == [{"platform": "linux", "python": "3.10", "db": "pg"}]
    assert rule.matrix == {}


def test_the_short_form_takes_a_matrix():
    (requirement,) = load_contract(SHORT + "matrix: {node: [20, 22]}\n", "attest.yaml").claims["t"].requirements
    assert requirement.cells == [{"node": "20"}, {"node": "22"}]


def test_every_build_is_judged_unless_the_claim_says_latest():
    text = (
        claim() + "  d: {required: a, about: {source_of: c}}\n  e: {required: a, about: {source_of: c, builds: latest}}"
    )
    claims = load_contract(text, "attest.yaml").claims
    assert (claims["d"].latest_build_only, claims["e"].latest_build_only) == (False, True)


@pytest.mark.parametrize(("written", "project"), [("./svc//cart/", "svc/cart"), ("./", ".")])
def test_a_project_is_normalised(written, project):
    assert load_contract(f"{SHORT}project: {written}\n", "attest.yaml").project == project
