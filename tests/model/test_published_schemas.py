"""The schemas in schemas/ are the types' own, and real output fits them."""

import base64
import json

import jsonschema
import pytest
import yaml
from project import CHECKOUT, COMMAND

from attest.model import json_schemas as schemas


def test_schemas_have_not_drifted():
    committed = {path.name: path.read_text() for path in (CHECKOUT / "schemas").iterdir()}
    assert committed == schemas.generate(), "run `make schemas`"


@pytest.fixture
def receipt(project):
    project.attest("outcome done")
    project.attest("start --task t --actor a --run r")
    project.attest(f"bind {project.attest(f'run --candidate --run r -- {COMMAND}').id}")
    project.attest("verify --receipt receipt.json --run r")
    return json.loads(project.read("receipt.json"))


def entries(receipt):
    return [*receipt["entries"], receipt["seal"], receipt["verdict"]]


def test_real_output_fits_the_schemas(project, receipt):
    statements = [json.loads(base64.b64decode(entry["envelope"]["payload"])) for entry in entries(receipt)]
    documents = {
        "receipt.v1": receipt,
        "contract.v1": yaml.safe_load(receipt["contract"]),
        "trust.v1": project.json("trust export"),
        "items.v1": json.loads(project.attest("outcome done --out ../i.json") and project.read("../i.json")),
        "verdict.v1": project.json("verify"),
    }
    for statement in statements:
        kind, version = statement["predicateType"].split(":")[2:]
        documents[f"statement-{kind}.{version}"] = statement
    assert {"statement-attempt.v1", "statement-seal.v2"} <= documents.keys() and len(documents) >= 11
    for name, document in documents.items():
        schema = json.loads((CHECKOUT / f"schemas/{name}.schema.json").read_text())
        jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate([document], schema)


def test_other_peoples_code_accepts_every_entry(receipt):
    from cryptography.hazmat.primitives.serialization import load_der_public_key
    from google.protobuf.json_format import Parse
    from in_toto_attestation.v1 import statement, statement_pb2
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import SSlibKey

    for entry in entries(receipt):
        envelope = Envelope.from_dict(entry["envelope"])
        key = SSlibKey.from_crypto(
            load_der_public_key(base64.b64decode(entry["verifier"])), next(iter(envelope.signatures))
        )
        assert envelope.verify([key], 1)
        statement.Statement.copy_from_pb(Parse(envelope.payload, statement_pb2.Statement())).validate()
