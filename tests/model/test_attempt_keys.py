"""Which settings make two probes different attempts."""

import pytest

from attest.model.collectors.catalog import COLLECTORS
from attest.model.collectors.parameters import attempt_key
from attest.model.statements.predicates import CaptureMethod

HARMLESS = [
    ("http", {"keep_headers": ["server"]}),
    ("http", {"bearer_env": "TOKEN", "ca_file": "ca.pem"}),
    ("http", {"header_env": ["x-api-key=KEY"], "headers": ["cookie=[REDACTED]"]}),
    ("sql", {"password_env": "PASSWORD"}),
    ("object", {"region": "eu-west-1"}),
    ("oci", {"basic_env": "LOGIN"}),
]
TELLING = [
    ("http", {"expect_status": 404}),
    ("http", {"headers": ["x-canary=1"]}),
    ("http", {"header_env": ["x-tenant=TENANT"]}),
    ("sql", {"database_env": "STAGING"}),
    ("object", {"endpoint": "http://127.0.0.1:9000"}),
    ("run", {"env": ["MODE=quick"]}),
]


@pytest.mark.parametrize(("kind", "settings"), HARMLESS)
def test_a_harmless_setting_makes_another_attempt_only_under_the_first_rules(kind, settings):
    plain, other = CaptureMethod(kind, {}), CaptureMethod(kind, settings)
    assert attempt_key(plain) == attempt_key(other)
    assert attempt_key(plain, same_probe=False) != attempt_key(other, same_probe=False)


@pytest.mark.parametrize(("kind", "settings"), TELLING)
def test_a_setting_that_changes_what_is_seen_or_failed_makes_another_attempt(kind, settings):
    assert attempt_key(CaptureMethod(kind, {})) != attempt_key(CaptureMethod(kind, settings))


def test_what_a_command_may_change_is_not_part_of_its_attempt():
    command = {"argv": ["make"]}
    assert attempt_key(CaptureMethod("run", command)) == attempt_key(
        CaptureMethod("run", command | {"may_change": ["a"]})
    )


def test_parameters_of_any_shape_have_a_key():
    assert attempt_key(CaptureMethod("http", {"headers": 7, "header_env": [{}]})) != attempt_key(CaptureMethod("x", {}))


def test_every_harmless_setting_is_a_parameter():
    for collector in COLLECTORS.values():
        assert set(collector.declaration.harmless) <= set(collector.__struct_fields__)
