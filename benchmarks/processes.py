"""Whole processes, from start to exit."""

import json
import shutil
import subprocess
import time

from project import COMMAND, CONTRACT
from services import program

from attest import Workspace
from benchmarks.measuring import ATTEST, in_turns, timed

ROUNDS = 151
RULES = "  behaved:\n    rules: {tools: {deny: [WebFetch]}, paths: {must_not_change: [tests/]}}\n"
BUILD = "cp app.py a.txt"
# With these flags cosign needs no network. The proxy, where nothing listens, makes sure.
OFFLINE = {"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "", "no_proxy": "", "COSIGN_PASSWORD": ""}
COSIGN = "attest-blob --key ../cosign.key --predicate ../predicate.json --bundle ../bundle.json --yes a.txt"
COSIGN += " --use-signing-config=false --tlog-upload=false"
IN_TOTO_SETUP = """
from cryptography.hazmat.primitives.asymmetric import ec
from in_toto.models.layout import Layout, Step
from in_toto.models.metadata import Metablock
from securesystemslib.signer import CryptoSigner
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

key = ec.generate_private_key(ec.SECP256R1())
signer = CryptoSigner(key)
open("in-toto.key", "wb").write(signer.private_bytes)
open("in-toto.pub", "wb").write(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
keyid = signer.public_key.keyid
step = Step(name="build", pubkeys=[keyid], expected_command="cp app.py a.txt".split())
step.add_product_rule_from_string("ALLOW a.txt")
layout = Metablock(signed=Layout(steps=[step], keys={keyid: {**signer.public_key.to_dict(), "keyid": keyid}}))
layout.create_signature(signer)
layout.dump("root.layout")
"""


def measure(bench):
    project, home, cosign = bench.project("small"), bench.home, program("cosign")
    project.write(".gitignore", "a.txt\n")
    for number in range(20):
        project.write(f"src/module{number}.py", f"VALUE = {number}\n" * 50)
    project.commit()
    project.write("../predicate.json", json.dumps({"command": BUILD}))
    subprocess.run([bench.peers / "python", "-c", IN_TOTO_SETUP], cwd=home, check=True)
    timed([cosign, "generate-key-pair"], home, **OFFLINE)()

    flags = "-n build --signing-key ../in-toto.key -d .. -m app.py src -p a.txt"
    in_toto_run = timed(f"{bench.peers}/in-toto-run {flags} -- {BUILD}", project.path)
    run = timed(f"attest run --candidate --output a.txt -- {BUILD}", project.path)
    own, in_toto, blob = in_turns(
        bench.turns(ROUNDS), run, in_toto_run, timed(f"{cosign} {COSIGN}", project.path, **OFFLINE)
    )
    bench.times("`run --output`", own, in_toto, "in-toto-run", 0.9)
    # The same bound as above: in-toto-run takes about 0.7 of the time that cosign does.
    bench.times("`run --output`", own, blob, "cosign attest-blob", 0.63)

    watched = bench.project("agent")
    watched.contract(CONTRACT + RULES)
    call = {"session_id": "s", "cwd": str(watched.path), "tool_name": "Bash", "tool_input": {"command": "ls src"}}
    call |= {"tool_use_id": "1", "tool_response": {"stdout": "module0.py"}}
    events = [
        json.dumps({**call, "hook_event_name": event_name}).encode() for event_name in ("PreToolUse", "PostToolUse")
    ]
    hooks = [timed("attest hook claude-code", watched.path, stdin=event) for event in events]
    before, after, in_toto = in_turns(bench.turns(ROUNDS), *hooks, in_toto_run)
    bench.times("a hook event, before a call", before, in_toto, "in-toto-run", 0.7)
    bench.times("a hook event, after a call", after, in_toto, "in-toto-run", 0.7)
    _supervised_events(bench, watched, events, in_toto_run)

    with Workspace.open(project.path) as ws:
        for _ in range(10):
            ws.run(COMMAND, subject="tests.sh")
        ws.verify(subject="tests.sh", receipt="../receipt.json")
        project.write("../trust.yaml", ws.export_trust())
    # Each item comes with its attempt.
    assert len(json.loads(project.read("../receipt.json"))["entries"]) == 20
    asked = "--trust ../trust.yaml --subject tests.sh --contract attest.yaml"
    peer = timed(f"{bench.peers}/in-toto-verify -l root.layout --verification-keys in-toto.pub", home)
    own, in_toto = in_turns(
        bench.turns(ROUNDS), timed(f"attest receipt verify ../receipt.json {asked}", project.path), peer
    )
    bench.times("`receipt verify`, 10 items", own, in_toto, "in-toto-verify", 0.75)
    _fingerprint(bench)


def _supervised_events(bench, project, events, in_toto_run):
    """The supervisor's child only tells its socket and waits, so that the events can take turns with the peer."""
    command = [ATTEST, "agent", "--", "sh", "-c", "echo $ATTEST_SUPERVISOR; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=project.path, text=True, **pipes) as supervisor:
        address = supervisor.stdout.readline().strip()
        # A workspace that is not there shows that no event was answered without the supervisor.
        variables = {"ATTEST_SUPERVISOR": address, "ATTEST_DIR": str(bench.home / "nowhere")}
        own_events = [event.replace(b'"s"', b'"supervised"') for event in events]
        hooks = [timed("attest hook claude-code", project.path, stdin=event, **variables) for event in own_events]
        before, after, in_toto = in_turns(bench.turns(ROUNDS), *hooks, in_toto_run)
        supervisor.communicate("\n")
    bench.times("a supervised event, before a call", before, in_toto, "in-toto-run", 0.2)
    bench.times("a supervised event, after a call", after, in_toto, "in-toto-run", 0.2)


def _fingerprint(bench):
    project = bench.project("large")
    for number in range(20_000):
        project.write(f"src/{number % 200}/{number}.py", f"VALUE = {number}\n" * 20)
    # Git reads a file again if it is no older than the index.
    time.sleep(1.1)
    project.commit()
    project.write("app.py", "VERSION = 2\n")
    index = bench.home / "index"
    steps = [
        timed(f"git {arguments}", project.path, GIT_INDEX_FILE=str(index)) for arguments in ("add -A", "write-tree")
    ]

    def with_git():
        began = time.perf_counter()
        shutil.copy2(project.path / ".git/index", index)
        return time.perf_counter() - began + sum(step() for step in steps)

    with Workspace.open(project.path) as ws:

        def with_attest():
            began = time.perf_counter()
            ws.record(type="note")
            return time.perf_counter() - began

        bench.times("fingerprint of 20,000 files", *in_turns(bench.turns(ROUNDS), with_attest, with_git), "git", 2)
