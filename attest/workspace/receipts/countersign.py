"""Other parties' marks on a receipt: an authority's time, and a Sigstore identity's signature."""

import json
import os
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from msgspec import structs

from attest import http
from attest.environment import credential
from attest.errors import AttestError
from attest.files import read_file, shown, write_durably
from attest.model.results.receipt import MAX_BYTES, countersigned_bytes, load_receipt
from attest.model.statements.predicates import Decision
from attest.model.trust.types import Identity
from attest.model.vocabulary import check_variable
from attest.model.yaml import typed as yamldoc
from attest.subjects.resolve import PathLike, read_text
from attest.verify.integrity import open_signed
from attest.wire import b64


def timestamp(url: str, seal_payload: bytes) -> str:
    """An RFC 3161 response over the seal, in base64. The authority sees only the seal's id."""
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, decode_timestamp_response

    asked = TimestampRequestBuilder().hash_algorithm(HashAlgorithm.SHA256).data(seal_payload).nonce(nonce=True).build()
    status, content = http.request(url, asked.as_bytes(), media_type="application/timestamp-query")
    try:
        given = decode_timestamp_response(content)
        imprint = given.tst_info.message_imprint.message
        if given.status == 0 and (given.tst_info.nonce, imprint) == (asked.nonce, asked.message_imprint.message):
            return b64.encode(content)
    except ValueError:
        pass
    raise AttestError("unreachable", f"{url} gave no timestamp of the seal (HTTP {status})", "no receipt was written")


def identity(name: str | None, issuer: str | None, root: PathLike | None, cwd: Path) -> Identity | None:
    """With no `root`, that of Sigstore's public service, as the installed `sigstore` package has it."""
    if name is None and issuer is None and root is None:
        return None
    found = Identity(name or "", issuer or "")
    found.check()
    from attest.verify.keyless import verifier_for

    if root is None:
        from sigstore._internal.tuf import DEFAULT_TUF_URL

        packaged = files("sigstore._store").joinpath(quote(DEFAULT_TUF_URL, safe=""), "trusted_root.json")
        text, file_name = packaged.read_text(encoding="utf-8"), "the sigstore package's root"
    else:
        text, file_name = read_text(root, cwd, "Sigstore root", yamldoc.MAX_BYTES)
    try:
        document = json.loads(text)
        compact = json.dumps(document.get("trustedRoot", document), separators=(",", ":"))
        verifier_for(compact)
    except Exception:
        hint = "pass a trusted_root.json that lists a certificate authority and a transparency log"
        raise AttestError("bad-trust", f"{file_name}: this is not a Sigstore trusted root", hint) from None
    return structs.replace(found, roots=(compact,))


def sign_receipt(spec: PathLike, *, config: PathLike | None, token_env: str | None) -> Identity:
    """Adds a countersignature in place, and returns whose it is."""
    from sigstore.models import ClientTrustConfig
    from sigstore.oidc import IdentityToken, detect_credential
    from sigstore.sign import SigningContext

    from attest.verify.keyless import claimed_by

    cwd = Path.cwd()
    path = cwd / spec
    receipt = load_receipt(read_file(path, "receipt", MAX_BYTES), shown(path))
    try:
        verdict = open_signed(receipt.verdict.envelope, b64.decode(receipt.verdict.verifier))
    except ValueError:
        verdict = None
    if verdict is None or not isinstance(verdict.predicate, Decision):
        raise AttestError("bad-receipt", f"{shown(path)} holds no verdict", "pass an unedited receipt")
    if not os.access(path.parent, os.W_OK):
        raise AttestError("bad-usage", f"{shown(path)} cannot be written again", "copy it to a writable directory")
    if token_env is not None:
        check_variable(token_env)
    settings = None if config is None else read_text(config, cwd, "Sigstore configuration", yamldoc.MAX_BYTES)[0]
    try:
        token = credential(token_env) if token_env else detect_credential()
        if token is None:
            hint = "on GitHub, grant `id-token: write`; on GitLab, set SIGSTORE_ID_TOKEN; elsewhere, pass --token-env"
            raise AttestError("missing-credential", "this job has no OIDC identity", hint)
        services = ClientTrustConfig.production() if settings is None else ClientTrustConfig.from_json(settings)
        with SigningContext.from_trust_config(services).signer(IdentityToken(token)) as signer:
            bundle = json.loads(signer.sign_artifact(countersigned_bytes(verdict.id)).to_json())
    except AttestError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:300] or type(error).__name__
        raise AttestError("signing-failed", f"Sigstore did not sign: {cause}", "the receipt is as it was") from None
    claimed = claimed_by(b64.decode(bundle["verificationMaterial"]["certificate"]["rawBytes"]))
    if claimed is None or not claimed.identities:
        raise AttestError("signing-failed", "the certificate names no identity", "the receipt is as it was")
    write_durably(path, structs.replace(receipt, countersignatures=[*receipt.countersignatures, bundle]).to_bytes())
    return claimed.identities[0]
