"""The same commands and calls give the same exit codes and JSON fields as they did in a release."""

import json

import pytest
from project import CHECKOUT, Project
from tour import CONTRACT, Tour

# These need a service, a device or a terminal. test_offered.py still holds their flags, and test_across_a_server.py
# the server's routes.
NOT_ON_THE_TOUR = {
    *("demo", "mcp", "serve", "witness", "receipt sign", "collect object", "collect oci", "key import", "log migrate"),
    *("trust recipient", "trust tsa", "trust witness"),
}
# Fields whose values a program would branch on, and that do not depend on keys, paths or the time.
FIXED_VALUES = {"status", "polarity", "state", "code", "ok", "counts", "kind", "type", "exit_code"}
# A verdict logged under rules version 2 only counts the tour's answered failure. `verify --json` still lists it.
ANSWERED_FAILURE = {
    f".statement.predicate.claims[].evidence[].{field}"
    for field in ("state = 'superseded'", "polarity = 'refutes'", "reason: str")
}
# A question about one run is no longer shown what another run said of itself, which never counted.
OTHER_RUNS_OUTCOME = {".outcomes[].detail: str", ".outcomes[].counts = False"}


def fields_of(value, path=""):
    """Returns the path and the type of every field in some JSON, and the values of the fixed ones."""
    if isinstance(value, dict):
        return {f"{path}: object"}.union(*(fields_of(field, f"{path}.{name}") for name, field in value.items()))
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(fields_of(element, f"{path}[]") for element in value))
    if path.rpartition(".")[2] in FIXED_VALUES:
        return {f"{path} = {value!r}"}
    if value is None:
        return {path}
    return {path, f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


@pytest.fixture
def served_version(web):
    web.pages["/version"] = json.dumps({"version": 1})
    return web


def test_every_command_keeps_its_exit_code_and_json_fields(
    release, present, released_surface, tmp_path, served_version
):
    old = Tour(release, tmp_path / "old", served_version).play()
    new = Tour(present, tmp_path / "new", served_version).play()
    lost = [
        f"{line}: {field}"
        for (line, old_answer), (_, new_answer) in zip(old.answers, new.answers, strict=True)
        for field in fields_of(old_answer) - fields_of(new_answer) - ANSWERED_FAILURE - OTHER_RUNS_OUTCOME
    ]
    assert not lost, "\n".join(lost)

    offered = [name for name, command in released_surface["commands"].items() if not command["is_group"]]
    played = [f"attest {line} " for line, _ in old.answers]
    left_out = {name for name in offered if not any(line.startswith(f"{name} ") for line in played)}
    hooks = {f"attest hook {agent}" for agent in ("claude-code", "codex", "cursor", "gemini")}
    assert left_out - hooks == {f"attest {name}" for name in NOT_ON_THE_TOUR}


def test_a_python_program_gets_the_same_results(release, present, tmp_path):
    results = []
    for name, installation in (("old", release), ("new", present)):
        project = Project.create(tmp_path / name / "shop").contract(CONTRACT)
        output = installation.python(CHECKOUT / "tests/support/programs/first_release_user.py", cwd=project.path)
        results.append(fields_of(json.loads(output)))
    old, new = results
    assert ".checked.status = 'SUCCESS_VERIFIED'" in old
    assert old - new == set()


def test_a_lost_field_or_a_changed_type_or_status_is_noticed():
    old = fields_of({"claims": [{"id": "a", "status": "FAILED", "says": None}]})
    assert old - fields_of({"claims": [{"id": "b", "status": "FAILED", "says": "more", "new": 1}]}) == set()
    assert old - fields_of({"claims": [{"id": 1, "status": "BLOCKED"}]}) == {
        ".claims[].id: str",
        ".claims[].status = 'FAILED'",
        ".claims[].says",
    }
