"""The byte formats, against public vectors and against their own definitions."""

import base64
import hashlib
import json

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import structs
from sim import key

from attest.errors import AttestError, IntegrityError
from attest.wire import b64, dsse, leaf, merkle, note, p256, strictjson
from attest.wire.checkpoint import Checkpoint
from attest.wire.text import decode_text


def refusal(check, *arguments):
    try:
        check(*arguments)
    except IntegrityError as error:
        return error.code
    return None


def raw(text):
    return base64.b64decode(text or "")


def test_inclusion_vectors(shared):
    cases = json.loads((shared / "vectors/rfc6962/inclusion.json").read_text())
    assert len(cases) > 90
    for case in cases:
        proof = [raw(digest) for digest in case["proof"] or []]
        code = refusal(
            merkle.check_inclusion, raw(case["leafHash"]), case["leafIdx"], case["treeSize"], proof, raw(case["root"])
        )
        assert code == ("not-included" if case["wantErr"] else None), case["file"]


def test_consistency_vectors(shared):
    cases = json.loads((shared / "vectors/rfc6962/consistency.json").read_text())
    assert len(cases) > 90
    for case in cases:
        proof = [raw(digest) for digest in case["proof"] or []]
        code = refusal(
            merkle.check_consistency, case["size1"], raw(case["root1"]), case["size2"], raw(case["root2"]), proof
        )
        assert code == ("inconsistent" if case["wantErr"] else None), case["file"]


def test_root_vectors(shared):
    tree = json.loads((shared / "vectors/rfc6962/tree.json").read_text())
    frontier = merkle.Frontier()
    roots = [frontier.root().hex()]
    for leaf_hex in tree["leavesHex"]:
        frontier.push(merkle.leaf_hash(bytes.fromhex(leaf_hex)))
        roots.append(frontier.root().hex())
    assert roots == tree["rootsHexBySize"]


def spoiled(proof):
    yield [*proof, bytes(32)]
    for number in range(len(proof)):
        yield [*proof[:number], bytes(32), *proof[number + 1 :]]
        yield [*proof[:number], *proof[number + 1 :]]


def test_every_proof_in_every_small_tree_holds_and_no_spoiled_one_does():
    stored, roots, frontier = {}, [None], merkle.Frontier()

    def read(*place):
        return stored[place]

    for size in range(1, 41):
        stored |= {(level, at): digest for level, at, digest in frontier.push(merkle.leaf_hash(b"%d" % size))}
        roots.append(frontier.root())
        assert merkle.Frontier.read(read, size).root() == roots[size]
        for index in range(size):
            proof = merkle.prove_inclusion(read, index, size)
            merkle.check_inclusion(read(0, index), index, size, proof, roots[size])
            for bad in spoiled(proof):
                assert refusal(merkle.check_inclusion, read(0, index), index, size, bad, roots[size]) == "not-included"
            old = index + 1
            proof = merkle.prove_consistency(read, old, size)
            merkle.check_consistency(old, roots[old], size, roots[size], proof)
            for bad in spoiled(proof):
                assert refusal(merkle.check_consistency, old, roots[old], size, roots[size], bad) == "inconsistent"


def test_dsse_vector(shared):
    vector = json.loads((shared / "vectors/dsse/hello-world.json").read_text())
    point = vector["p256PublicKey"]
    public = p256.PublicKey(
        ec.EllipticCurvePublicNumbers(int(point["X"]), int(point["Y"]), ec.SECP256R1()).public_key()
    )
    envelope = strictjson.decode(json.dumps(vector["envelope"]).encode(), dsse.Envelope)
    assert dsse.pae(envelope.payload_type, b"hello world") == vector["pae"].encode()
    assert dsse.open_envelope(envelope, envelope.payload_type, public).payload == b"hello world"
    url_safe = dsse.Signature(envelope.signatures[0].sig.replace("+", "-"))
    assert dsse.open_envelope(structs.replace(envelope, signatures=[url_safe]), envelope.payload_type, public)
    assert refusal(dsse.open_envelope, envelope, "another/type", public) == "malformed-entry"
    assert refusal(dsse.open_envelope, structs.replace(envelope, payload_type="t"), "t", public) == "bad-signature"
    assert refusal(dsse.open_envelope, envelope, envelope.payload_type, key("agent").public) == "bad-signature"


def test_note_vector(shared):
    folder = shared / "vectors/note"
    vkey = (folder / "c2sp-example.vkey").read_text().strip()
    known, signed = note.NoteKey.parse(vkey), (folder / "c2sp-example.note").read_text(encoding="utf-8")
    assert known.vkey == vkey
    assert note.open_note(signed, [known]).text == "This is an example message.\n"
    assert refusal(note.open_note, signed.replace("an example", "no example"), [known]) == "bad-checkpoint"


def test_a_rekor_checkpoint_with_unknown_cosigners_proves_its_leaf(shared):
    folder = shared / "vectors/note"
    known = note.NoteKey.parse((folder / "rekor2.vkey").read_text().strip())
    proof_text, _, signed = (folder / "rekor2.tlog-proof").read_text(encoding="utf-8").partition("\n\n")
    assert signed == (folder / "rekor2.checkpoint").read_text(encoding="utf-8")
    head = Checkpoint.parse(note.open_note(signed, [known]).text)
    _, index, *hashes = proof_text.split("\n")
    leaf_hash = merkle.leaf_hash((folder / "rekor2.leaf").read_bytes())
    merkle.check_inclusion(leaf_hash, int(index.split()[1]), head.size, [raw(digest) for digest in hashes], head.root)


def test_our_leaf_is_rekors_with_a_key_in_place_of_the_certificate(shared):
    theirs = (shared / "vectors/note/rekor2.leaf").read_bytes()
    bundle = json.loads((shared / "vectors/sigstore/rekor2-dsse-happy-path/bundle.sigstore.json").read_text())
    envelope, certificate = bundle["dsseEnvelope"], bundle["verificationMaterial"]["certificate"]["rawBytes"]
    pae = dsse.pae(envelope["payloadType"], raw(envelope["payload"]))
    ours = leaf.build(pae, raw(envelope["signatures"][0]["sig"]), raw(certificate))
    assert ours.replace(b'"publicKey"', b'"x509Certificate"') == theirs


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda text: text.rstrip("\n"), "bad-checkpoint"),
        (lambda text: text.replace("\n\n", "\n"), "bad-checkpoint"),
        (lambda text: text.replace("\n", "\r\n"), "bad-checkpoint"),
        (lambda text: text.replace("\N{EM DASH}", "-"), "bad-checkpoint"),
        (lambda text: text + text.rpartition("\n\n")[2] * 100, "bad-checkpoint"),
        (lambda text: text.replace(" log.example ", " other.example "), "untrusted-log"),
    ],
)
def test_a_malformed_note_is_refused(change, code):
    private = Ed25519PrivateKey.generate()
    signed = note.sign("text\n", "log.example", private)
    assert refusal(note.open_note, change(signed), [note.public_key("log.example", private)]) == code


@pytest.mark.parametrize("size", ["007", "+7", "1_0", " 7", "-1", "\N{ARABIC-INDIC DIGIT SEVEN}", str(2**63), ""])
def test_a_checkpoints_size_has_one_spelling(size):
    root = b64.encode(hashlib.sha256().digest())
    assert Checkpoint.parse(f"log\n7\n{root}\n").size == 7
    assert refusal(Checkpoint.parse, f"log\n{size}\n{root}\n") == "bad-checkpoint"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"a": 1, "a": 2}', "appears twice"),
        (b'{"a": {"b": 1, "\\u0062": 2}}', "appears twice"),
        (b'{"a": NaN}', "malformed"),
        (b'{"a": 1e999}', "out of range"),
        (b'{"a": "\\ud800"}', "malformed|truncated"),
        (b'{"a": "\xff"}', "utf-8"),
        (b"{} {}", "line 1"),
        (b"[" * 200_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_json_that_parsers_disagree_on_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        strictjson.decode(text, dict)


@pytest.mark.parametrize("text", ["aGl=", "aGk", "aG k=", "aGk=\n", "aGk=aGk="])
def test_base64_has_one_spelling(text):
    with pytest.raises(ValueError, match=r"canonical|padding|Excess"):
        b64.decode(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, ending):
    assert decode_text(f"a: é{ending}b{ending}".encode(encoding), "f") == "a: é\nb\n"


@pytest.mark.parametrize("text", ["", "]]]", "[{", '"', "\\", '\\"[', "]\\\\"])
def test_depth_is_counted_outside_strings(text):
    data = json.dumps({text: [text, text, {"a": [text]}, text], "b": [[], []]}).encode()
    strictjson.check_depth(data, 4)
    with pytest.raises(ValueError, match="over 3 levels"):
        strictjson.check_depth(data, 3)


def test_text_in_a_legacy_encoding_names_its_line():
    with pytest.raises(AttestError, match="f:2: this is not UTF-8"):
        decode_text("a\né".encode("cp1252"), "f")


def test_the_signature_scheme_is_plain_ecdsa_with_sha256():
    private = ec.generate_private_key(ec.SECP256R1())
    public = p256.PublicKey(private.public_key())
    private.public_key().verify(private.sign(b"said", p256.SCHEME), b"said", ec.ECDSA(hashes.SHA256()))
    assert public.signed(b"said", private.sign(b"said", ec.ECDSA(hashes.SHA256())))
    assert not public.signed(b"said", private.sign(b"said", ec.ECDSA(hashes.SHA384())))
