"""A team need not upgrade all at once: a release's client works with the present server, and the other way round."""

import pytest
from project import Project
from team import Team


@pytest.fixture
def repository(tmp_path):
    return Project.create(tmp_path / "shop")


@pytest.mark.parametrize("upgraded", ["server", "client"])
def test_client_and_server_of_different_versions_work_together(release, present, repository, upgraded):
    server_side, client_side = (present, release) if upgraded == "server" else (release, present)
    operator = release.at(repository.path).set_up()
    token = Team(operator).token("ci --snapshots")
    with Team(server_side.at(operator.path)) as team:
        team.serve()
        member = team.member(token)
        client = client_side.at(member.path, **member.variables)
        client.attest("check --receipt ../receipt.json")
        client.attest("receipt verify ../receipt.json --trust attest.trust.yaml --subject . --contract attest.yaml")
        client.fail_tests()
        client.attest("check", 4)
        for line in ("list", "history", "replay --all", "log audit"):
            client.attest(line)


def test_the_server_keeps_every_route_parameter_and_field(release, present, repository):
    release.at(repository.path).set_up()
    descriptions = []
    for installation in (release, present):
        with Team(installation.at(repository.path)) as team:
            descriptions.append(team.serve().ask("/v1/openapi.json").json)
    old, new = descriptions

    assert len(old["paths"]) > 10
    for path, operations in old["paths"].items():
        for method, operation in operations.items():
            kept = new["paths"][path][method]
            assert names_of(operation) <= names_of(kept), path
            assert operation["responses"].keys() <= kept["responses"].keys(), path
    for name, schema in old["components"]["schemas"].items():
        assert schema.get("properties", {}).keys() <= new["components"]["schemas"][name].get("properties", {}).keys()


def names_of(operation):
    return {parameter["name"] for parameter in operation.get("parameters", ())}
