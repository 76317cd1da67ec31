"""Everyday passwords are hidden, and the commands and ordinary text around them are not."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from everyday_secrets import COMMANDS, FORMS, PASSWORDS, is_missed
from hooked_agent import Agent

from attest.collect import redact
from attest.collect.redact import Redactor, whole_lines
from attest.collect.traces.tool_call import ToolCall, redact_for_log
from attest.keys.private import to_pem
from attest.model.vocabulary import MASK
from attest.wire import b64
from attest.workspace.agent_runs.recorder import RecordingRules

SECRET = PASSWORDS["random"]
BEGIN, END = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))


def lines(text):
    return text.strip().splitlines()


@pytest.mark.parametrize("password", PASSWORDS.values(), ids=PASSWORDS)
def test_every_form_is_hidden(password):
    assert [form for form in FORMS if is_missed(Redactor(), form, password)] == []


def test_forms_are_hidden_in_a_large_text_too():
    text = "\n---\n".join(form for form in FORMS if isinstance(form, str)).replace("§", SECRET)
    redacted = Redactor().text("one line of a long log\n" * 1000 + text)
    assert [line for line in redacted.splitlines() if SECRET in line] == []


def test_a_long_value_is_hidden_to_its_end():
    for start in ("token=", "mysql -p", "Authorization: Basic "):
        assert Redactor().text(f"{start}{SECRET * 500} next") == f"{start}{MASK} next"


@pytest.mark.parametrize("joint", ["; ", ";", " && ", "&&", "||", " | ", "|", " & ", "&", "\n"])
def test_the_command_after_any_form_stays_in_view(joint):
    scripts = [form.replace("§", SECRET) for form in FORMS if isinstance(form, str) and "\0" not in form]
    redacted = [Redactor().text(f"{script}{joint}git push origin; echo 'a' \"b\"") for script in scripts]
    assert [text for text in redacted if not text.endswith(f"{joint}git push origin; echo 'a' \"b\"")] == []


def test_a_command_is_never_taken_for_a_value():
    scripts = lines(r"""
PASSWORD=x git push
PASSWORD= git push
PASSWORD="" git push
PASSWORD=$(git push)
PASSWORD="$(git push)"
PASSWORD=x`git push`
PASSWORD="a`git push`"
(PASSWORD=x;git push)
PASSWORD=x;A=1 git push
PASSWORD=x;/usr/bin/git push
PASSWORD=x;\git push
grep "password=" f; git push; echo "done"
grep 'token: ' f && git push && echo 'done'
echo "token="x;git push;echo ""
sh -c 'mysql -p'; git push; echo ''
mysql -p; git push
sshpass -p x git push
echo "git push" | sudo -S sh
curl -H "Cookie: a=b"; git push
curl -u "a:$(git push)"
sudo --no-password git push
env -u TOKEN git push
echo '<password>'; git push; echo '</password>'
""")
    scripts += [f"echo {BEGIN}; git push; echo {END}", f"echo {BEGIN}\ngit push\necho {END}", "password: |\n  git push"]
    assert [script for script in scripts if "git push" not in Redactor().text(script)] == []
    for argv in (["sh", "-c", "PASSWORD=x git push"], ["ssh", "host", "mysql", "-px; git push"]):
        assert "git push" in Redactor().arguments(argv)[-1]


def test_only_the_secret_is_hidden():
    forms = lines(r"""
sshpass -p § ssh -p 22 host
mysql -p§ -P 3306 shop; mkdir -p out
Set-Cookie: id=§; Path=/; Max-Age=60
?token=§&page=2
test_login[password=§] PASSED
{"log": "\u001b[1mtoken\u001b[0m=§\nnext", "n": 1}
<a note="password=&quot;§&quot;">text</a>
""")
    for form in [*forms, "\x1b[36mpassword\x1b[0m=\x1b[1m§\x1b[0m end", "İİİ password=§ end"]:
        assert Redactor().text(form.replace("§", SECRET)) == form.replace("§", MASK)


def test_ordinary_text_is_kept():
    texts = lines(r"""
mysql -u root -p shop
docker run --name mysql -p3306:3306 mysql
docker run -u root:root -p 80:80 app
docker login -u me --password-stdin < token.txt
echo "$TOKEN" | docker login --password-stdin
docker build --secret id=npm,src=.npmrc .
date -u +%H:%M
uses: docker://alpine:3@sha256:abc
--- PASS: TestToken2 (0.00s)
    token_test.go:12: got 3
cat: /etc/passwd: No such file
invalid token: signature is wrong
PWD=/home/me/app2
password: ${{ secrets.PASSWORD }}
PASSWORD=${DB_PASSWORD}
self.password = password
login(password=password, token=args.token)
max_tokens=4096 token_count=12 password_min_length=8
cache_key=linux-3f9a8b7c6d5e4f3a2b1c
  --token TOKEN  the token to send
pip install secretstorage keyring==25.1
attest_entries_total
id-token: write
A subject is identified by its digest.
key: PrivateKey, token: AccessToken,
""")
    assert [text for text in texts if Redactor().text(text) != text] == []
    facts = {"idempotency_key": SECRET, "session_id": SECRET, "fields": ["password", "username"], "passed": 1234}
    assert Redactor().value(facts) == facts


def test_vendors_tokens_are_known_without_a_name():
    hexadecimal = "9f3c" * 16
    tokens = [
        f"dop_v1_{hexadecimal}",
        f"shpat_{hexadecimal[:32]}",
        f"SG.{(SECRET * 2)[:22]}.{(SECRET * 3)[:43]}",
        f"lin_api_{(SECRET * 3)[:40]}",
        f"hvs.{SECRET * 7}",
    ]
    for token in tokens:
        assert Redactor().text(f"<a>{token}</a>, {token},") == f"<a>{MASK}</a>, {MASK},"


def test_every_vendored_rule_compiles_and_has_its_licence():
    folder = Path(redact.__file__).parent / "gitleaks"
    rules = json.loads((folder / "rules.json").read_text())["rules"]
    assert len(rules) > 100 and all(re.compile(rule["pattern"]).groups >= rule["group"] for rule in rules)
    assert (folder / "LICENSE").read_text().startswith("MIT License")


def test_attests_own_tokens_and_keys_are_hidden(project):
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519

    printed = project.attest("token create ci --tenant acme").out
    token = re.search(r"attest_\S+", printed)[0]
    assert Redactor().text(f"use {token} now") == f"use {MASK} now"
    for key in (ec.generate_private_key(ec.SECP256R1()), ed25519.Ed25519PrivateKey.generate()):
        pem = to_pem(key).decode()
        body = pem.splitlines()[1:-1]
        for spelling in (b64.encode(pem.encode()), "".join(body), pem.replace("\n", " "), pem.replace("\n", "")):
            assert Redactor().text(f"use {spelling.strip()} now") == f"use {MASK} now"
        timestamped = Redactor().text(pem.replace("\n", "\n12:00:01 | "))
        assert not any(line[-16:] in timestamped for line in body)


def test_pieces_keep_a_name_with_its_value():
    pieces = whole_lines(["env:\n- name: DB_PASSWORD\n", f"  value: {SECRET}\n"])
    assert "".join(map(Redactor().text, pieces)) == f"env:\n- name: DB_PASSWORD\n  value: {MASK}\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_wide_text_is_redacted_in_its_own_encoding(encoding, mark):
    text = f"{mark}a 鍵 password=§\r\nand sésame-ouvre\r\n"
    redacted = Redactor(secrets=["sésame-ouvre"]).content(text.replace("§", SECRET).encode(encoding) + b"x")
    assert redacted == text.replace("§", MASK).replace("sésame-ouvre", MASK).encode(encoding) + b"x"


def test_utf16_documents_are_redacted_in_snapshots(project):
    url = f"https://me:{SECRET}@host.example/a"
    component = {"type": "library", "name": "a", "version": "1", "description": url}
    sbom = {"bomFormat": "CycloneDX", "specVersion": "1.5", "components": [component]}
    statement = {"vulnerability": {"name": "CVE-2020-1"}, "products": [{"@id": "pkg:pypi/a@1"}], "status": "fixed"}
    vex = {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": url,
        "timestamp": "2024-01-01T00:00:00Z",
        "statements": [statement],
    }
    documents = {"sbom": json.dumps(sbom), "vex": json.dumps(vex), "span": f"The sky is blue.\n\nSee {url}\n"}
    for kind, text in documents.items():
        project.write(f"{kind}.txt", text.encode("utf-16"))
    project.attest("collect sbom sbom.txt")
    project.attest("collect vex vex.txt")
    project.attest("collect span span.txt --quote 'The sky is blue.'")
    stored = project.stored_bytes().replace(b"\0", b"")
    assert SECRET.encode() not in stored and stored.count(f"me:{MASK}@".encode()) >= 3


def test_a_contract_exempts_a_variable(project, monkeypatch):
    monkeypatch.setenv("SHARD_KEY", "customer")
    monkeypatch.setenv("ATTEST_PASSPHRASE", SECRET)
    monkeypatch.setenv("COPY_KEY", SECRET)

    def printed():
        item = project.attest("run -- sh -c 'echo $SHARD_KEY SHARD_KEY=region $COPY_KEY'").id
        return project.attest(f"show {item} --snapshot stdout").out

    assert printed() == f"{MASK} SHARD_KEY={MASK} {MASK}\n"
    project.contract("task_type: t\nrequired: [command]\nnot_secret: [SHARD_KEY, COPY_KEY]")
    assert printed() == f"customer SHARD_KEY=region {MASK}\n"


@pytest.mark.parametrize(("name", "reason"), [("ATTEST_TOKEN", "is attest's own"), ("'*_KEY'", "is not the name")])
def test_what_cannot_be_exempted(project, name, reason):
    project.contract(f"task_type: t\nrequired: [command]\nnot_secret: [{name}]")
    message = project.refused("run -- true", "bad-contract")
    assert reason in message and "attest.yaml:3" in message


def test_an_exempt_name_still_hides_a_known_shape():
    redactor = Redactor(exempt=["page_token", "ATTEST_TOKEN"])
    assert redactor.value({"page_token": "ghp_" + SECRET * 3, "ATTEST_TOKEN": "x"}) == dict.fromkeys(
        ["page_token", "ATTEST_TOKEN"], MASK
    )


def test_a_hook_logs_the_commands_and_not_the_password(project):
    project.contract("task_type: t\nrequired: [command]\nnot_secret: [SHARD_KEY]")
    command = f"SHARD_KEY=region mysql -p{SECRET};git push"
    with project.environment():
        Agent(project).call("Bash", {"command": command})
    stored = project.stored_bytes()
    assert SECRET.encode() not in stored and command.replace(SECRET, MASK).encode() in stored


def test_parsed_commands_hold_no_password_either():
    calls = [ToolCall("Bash", {"command": f"{form.replace('§', SECRET)}; git push"}) for form in lines(COMMANDS)]
    logged = [redact_for_log(call, Redactor(), frozenset()).call for call in calls]
    assert [call for call in logged if SECRET[:5] in repr(call) or ["git", "push"] not in call.commands] == []


def test_a_session_from_before_exemptions_still_loads():
    assert msgspec.json.decode('{"redact": ["a+"]}', type=RecordingRules).not_secret == ()
