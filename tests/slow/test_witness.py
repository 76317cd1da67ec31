"""A real witness process, with the log and the tests' own requests as its clients."""

import base64
import contextlib
import hashlib
import json
import shutil
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from services import DIRECT

from attest.keys.private import LogKeys
from attest.wire import b64, merkle

RECEIVE = "receipt verify ../receipt.json --trust ../trust.yaml --as-issued"


@contextlib.contextmanager
def witness(project, logs, name="witness.example", port=0):
    with project.start(f"witness --name {name} {logs} --port {port} --json") as process:
        try:
            process.said = json.loads(process.stdout.readline() or process.stderr.read())
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def witnessing(project, name="witness.example", flags=""):
    project.write("../log.yaml", project.attest("trust export").out)
    with witness(project, "--trust ../log.yaml", name) as process:
        project.attest(f"trust witness {process.said['key']} --url {process.said['url']} {flags}")
        yield process


def problem(verdict):
    (problem,) = verdict["integrity"]["problems"]
    return problem["code"], problem["message"]


def test_a_recipient_can_demand_the_quorum(project):
    project.attest("check --receipt ../early.json")
    with witnessing(project):
        project.attest("verify --receipt ../receipt.json")
        project.attest("log export ../public --envelopes")
    project.write("../trust.yaml", project.attest("trust export").out)
    project.attest(RECEIVE)
    project.attest("log audit ../public --trust ../trust.yaml")
    assert problem(project.json(RECEIVE.replace("receipt.json", "early.json"), 6))[0] == "no-quorum"


def test_a_witness_that_is_down_matters_only_below_the_quorum(project):
    with witnessing(project, "one.example"):
        with witnessing(project, "two.example", "--quorum 1"):
            project.attest("check")
        assert "two.example did not cosign" in project.attest("verify").err
    assert problem(project.json("verify --receipt ../receipt.json", 6))[0] == "no-quorum"
    assert not (project.path.parent / "receipt.json").exists()


@pytest.mark.parametrize(("regrown", "words"), [(0, "restored from a backup"), (4, "forked"), (7, "forked")])
def test_a_restored_backup_or_a_fork_is_refused_with_both_checkpoints(project, tmp_path, regrown, words):
    with witnessing(project) as process:
        project.attest("check")
        shutil.copytree(project.path / ".attest", tmp_path / "backup")
        project.fail_tests()
        project.attest("run -- sh tests.sh", 1)
        project.attest("check", 4)
        shutil.rmtree(project.path / ".attest")
        shutil.copytree(tmp_path / "backup", project.path / ".attest")
        project.attest("log resume")
        for _ in range(regrown):
            project.attest("record --type note")
        code, message = problem(project.json("verify", 6))
        assert code == "inconsistent" and words in message
        assert "\n10\n" in message and f"\n{6 + regrown}\n" in message
        project.refused(f"export {project.json('history')['verdicts'][-1]['id']} --format vsa", "inconsistent", 6)
        if regrown:
            assert b"refused a checkpoint" in process.stderr.readline()


def test_concurrent_verdicts_are_all_cosigned(project):
    with witnessing(project):
        project.attest("check")
        processes = [project.start(f"verify --receipt ../{number}.json") for number in range(4)]
        assert [(process.communicate()[1], process.returncode)[1] for process in processes] == [0] * 4


class Tree:
    def __init__(self, keys, salt=b""):
        self.keys, self.hashes, frontier = keys, {}, merkle.Frontier()
        self.roots = [merkle.EMPTY_ROOT]
        for number in range(9):
            self.hashes |= {
                (level, at): digest for level, at, digest in frontier.push(merkle.leaf_hash(salt + bytes([number])))
            }
            self.roots.append(frontier.root())

    def note(self, size):
        return self.keys.sign_checkpoint(size, self.roots[size])[0]

    def request(self, old, size):
        proof = merkle.prove_consistency(lambda *at: self.hashes[at], old, size) if 0 < old < size else []
        return "\n".join([f"old {old}", *map(b64.encode, proof), "", self.note(size)])


def ask(process, body=None, path="/add-checkpoint"):
    try:
        reply = DIRECT.open(urllib.request.Request(process.said["url"] + path, body and body.encode()))
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode(), reply.headers["Content-Type"]


def test_the_protocol(repo):
    keys = LogKeys.generate("log.example")
    tree, fork = Tree(keys), Tree(keys, b"fork")
    logs, page = f"--log {keys.public.checkpoint_key.vkey}", f"/{hashlib.sha256(b'log.example').hexdigest()}/checkpoint"
    with witness(repo, logs) as process:
        assert ask(process, path=page)[0] == 404
        assert ask(process, Tree(LogKeys.generate("else.example")).request(0, 3))[0] == 404
        assert ask(process, Tree(LogKeys.generate("log.example")).request(0, 3))[0] == 403
        assert ask(process, tree.request(4, 3))[0] == 400
        assert ask(process, "nonsense")[0] == 400
        assert ask(process, tree.request(1, 3).replace("old 1", "old 0"))[0] == 422
        status, line, _ = ask(process, tree.request(0, 3))
        signature = base64.b64decode(line.split()[2])
        text = f"cosignature/v1\ntime {int.from_bytes(signature[4:12])}\n{tree.note(3).partition('—')[0][:-1]}"
        key = base64.b64decode(process.said["key"].split("+", 2)[2])
        assert (status, key[0]) == (200, 4)
        Ed25519PublicKey.from_public_bytes(key[1:]).verify(signature[12:], text.encode())
        assert ask(process, path=page)[1] == tree.note(3) + line
    with witness(repo, logs) as process:
        assert ask(process, fork.request(0, 5)) == (409, "3\n", "text/x.tlog.size")
        assert [ask(process, fork.request(3, size))[0] for size in (3, 5)] == [422, 422]
        with ThreadPoolExecutor(4) as pool:
            statuses = pool.map(lambda size: ask(process, tree.request(3, size))[0], range(4, 8))
        assert sorted(statuses) == [200, 409, 409, 409]


def test_a_witness_that_lost_its_memory_does_not_start(repo, tmp_path):
    repo.attest("witness --name witness.example --print-key")
    next((tmp_path / "home").rglob("state.db")).unlink()
    assert "state is missing" in repo.refused("witness --name witness.example --print-key", "missing-log")
