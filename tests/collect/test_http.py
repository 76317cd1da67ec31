"""`collect http`, against a server on loopback."""

import base64
import gzip
import hashlib
import signal
import ssl
import subprocess
import time

import pytest
from services import Web, eventually, free_ports, program

from attest import AttestError, Workspace

TOKEN = "plain words that no pattern knows"


def live(url, extra="", expect="facts.json.version == 2"):
    return f"""
        claims:
          live:
            required:
              - type: system_state
                collect: {{http: {{url: "{url}"{extra}}}}}
                expect: {expect}
        """


def test_facts_and_snapshot(project, web):
    web.pages["/old"] = (302, "", {"Location": "/version"})
    web.pages["/version"] = (200, '{"version": 2}', {"X-Build": "77", "Set-Cookie": "id=1", "Other": "x"})
    item = project.json(f"collect http {web.url}/old --keep-header X-Build --keep-header Set-Cookie")
    assert (item["type"], item["polarity"]) == ("system_state", "supports")
    expected = {
        "status": 200,
        "json": {"version": 2},
        "url": f"{web.url}/version",
        "headers": {"x-build": "77", "set-cookie": "[REDACTED]"},
        "body_sha256": hashlib.sha256(b'{"version": 2}').hexdigest(),
    }
    assert {key: item["facts"][key] for key in expected} == expected
    assert project.attest(f"show {item['id']} --snapshot body").out == '{"version": 2}'


def test_200_with_the_old_version_fails(project, web):
    project.contract(live(f"{web.url}/version"))
    web.pages["/version"] = {"version": 1}
    assert "will count this against" in project.attest(f"collect http {web.url}/version").err
    assert '{"version": 1}' in project.attest("verify", 1).out


def test_another_url_cannot_stand_in(project, web):
    project.contract(live(f"{web.url}/version"))
    web.pages["/mine"] = {"version": 2}
    project.attest(f"collect http {web.url}/mine")
    assert project.evidence()[0]["reason"] == "wrong-method"


def keep_silent(request):
    """Sends nothing, until the client hangs up."""
    request.connection.settimeout(60)
    request.rfile.read()


def drip(request):
    """Sends a reply so slowly that only a limit on the whole request ends it."""
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(1200):
        request.wfile.write(b"x")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ((503, "down", {}), "HTTP 503"),
        ((304, "", {}), "HTTP 304"),
        ((302, "", {"Location": "/"}), "redirects more than"),
        ((302, "", {"Location": "file:///etc/hostname"}), "not an HTTP URL"),
        ((200, "{}", {"Content-Length": 99}), "cut off"),
        (lambda request: request.wfile.write(b"nonsense\r\n") and None, "not valid HTTP"),
        ((200, "{}", {"Content-Length": "99, x"}), "where the answer ends"),
        ((200, "{}", {"Content-Length": 99, "Transfer-Encoding": "gzip, chunked"}), "where the answer ends"),
        ((200, "{}", {"Content-Length": 99, "Transfer-Encoding": "chunked "}), "where the answer ends"),
        (keep_silent, "timed out"),
        (drip, "timed out"),
    ],
)
def test_no_good_answer_refutes(project, web, page, problem):
    web.pages["/"] = page
    timeout = "0.3s" if problem == "timed out" else "1m"
    item = project.json(f"collect http {web.url} --timeout {timeout}")
    assert item["polarity"] == "refutes" and problem in item["facts"]["problems"][0]


def test_a_refused_connection_refutes(project):
    assert "refused" in project.json(f"collect http http://127.0.0.1:{free_ports(1)[0]}/")["facts"]["problems"][0]


def test_an_expected_status(project, web):
    web.pages["/moved"] = (301, "", {"Location": "/gone"})
    for path, status, polarity in (("gone", 404, "supports"), ("moved", 301, "supports"), ("gone", 410, "refutes")):
        assert project.json(f"collect http {web.url}/{path} --expect-status {status}")["polarity"] == polarity


@pytest.mark.parametrize(
    "page", [b"x" * 5000, lambda request: request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" * 999) and None]
)
def test_an_oversized_reply_is_an_error(project, web, page):
    web.pages["/"] = page
    assert "max_size" in project.could_not_look(f"collect http {web.url} --max-size 1KB", "too-large")


@pytest.mark.parametrize(
    ("page", "facts"),
    [
        ("v2.1\n", {"text": "v2.1"}),
        ("2.10", {"text": "2.10", "json": 2.1}),
        ('\ufeff{"id": 12345678901234567890123}', {"json": {"id": "12345678901234567890123"}}),
        ((200, gzip.compress(b"[1]"), {"Content-Encoding": "gzip"}), {"json": [1]}),
        ((200, gzip.compress(b" " * (11 << 20) + b"[1]"), {"Content-Encoding": "gzip"}), {}),
        ('{"a": 1, "a": 2}', {"text": '{"a": 1, "a": 2}'}),
        ("[" * 3000 + "]" * 3000, {}),
        (b"\xff\xfe\xfd", {}),
    ],
    ids=range(8),
)
def test_bodies(project, web, page, facts):
    web.pages["/"] = page
    actual = project.json(f"collect http {web.url}")["facts"]
    assert {key: actual[key] for key in ("json", "text") if key in actual} == facts


def test_credentials_are_never_stored_nor_sent_on(project, web, monkeypatch):
    monkeypatch.setenv("SHOP", TOKEN)
    with Web() as other:
        web.pages["/"] = (302, "", {"Location": "/same"})
        web.pages["/same"] = (302, "", {"Location": other.url})
        other.pages["/"] = (302, "", {"Location": f"{web.url}/back"})
        web.pages["/back"] = {"echo": TOKEN}
        project.attest(f"collect http {web.url} --bearer-env SHOP --header-env X-Key=SHOP --header 'Cookie: a=typed'")
    assert [headers["Authorization"] for _, headers in web.seen] == [f"Bearer {TOKEN}"] * 2 + [None]
    assert not {"authorization", "x-key", "cookie"} & {name.lower() for name in other.seen[0][1]}
    assert TOKEN.encode() not in project.stored_bytes() and b"a=typed" not in project.stored_bytes()


def test_a_password_in_a_typed_url(project, web):
    web.pages["/"] = lambda request: {"echo": request.headers["Authorization"]}
    project.attest(f"collect http {web.url.replace('//', '//me:p%40ssword@')}/?token=abcdefgh")
    assert web.seen[0][1]["Authorization"] == "Basic " + (login := base64.b64encode(b"me:p@ssword").decode())
    assert not any(secret.encode() in project.stored_bytes() for secret in ("ssword", "abcdefgh", login))


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--bearer-env UNSET", "missing-credential"),
        ("--bearer-env ATTEST_KEY_CI", "bad-usage"),
        ("--bearer-env 'the secret itself'", "bad-usage"),
        ("--header 'A: b\r\nC: d'", "bad-usage"),
        ("--expect 'facts.('", "bad-usage"),
        ("--wait soon", "bad-duration"),
        ("--ca-file absent.pem", "unreadable-file"),
    ],
)
def test_bad_flags_send_nothing(project, web, flags, code):
    fails = project.could_not_look if code == "missing-credential" else project.refused
    assert "secret itself" not in fails(f"collect http {web.url} {flags}", code)
    assert web.seen == []


@pytest.mark.parametrize("url", ["shop.example/version", "file:///etc/hostname", "http://", "http://127.0.0.1:port/"])
def test_a_bad_url(project, url):
    project.refused(f"collect http {url}", "bad-usage")


@pytest.mark.parametrize("text", [live("http://a:b@127.0.0.1/"), live("http://127.0.0.1/", ", headers: {Cookie: a}")])
def test_a_contract_holds_no_credential(project, text):
    project.contract(text)
    assert "attest.yaml:6" in project.refused("contract check", "bad-contract")


def test_tls(project, tmp_path, web):
    pem = tmp_path / "server.pem"
    make = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [program("openssl"), *make.split(), "-keyout", pem, "-out", "ca.pem"], check=True, capture_output=True
    )
    certificate = (tmp_path / "ca.pem").read_text()
    pem.write_text(pem.read_text() + certificate)
    with Web(pem) as secure:
        secure.pages = {"/": "ok", "/down": (302, "", {"Location": web.url})}
        assert "not trusted" in project.json(f"collect http {secure.url}")["facts"]["problems"][0]
        facts = project.json(f"collect http {secure.url} --ca-file ../ca.pem")["facts"]
        assert "plain HTTP" in project.json(f"collect http {secure.url}/down --ca-file ../ca.pem")["summary"]
    assert facts["tls_sha256"] == hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()


def test_a_proxy_cannot_answer_for_the_server(project, web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    assert project.json(f"collect http http://127.0.0.1:{free_ports(1)[0]}/")["polarity"] == "refutes"
    assert web.seen == []


class SleepingClock:
    """Stands in for the module `time`. It moves only in `sleep`, so a slow machine uses up none of a wait."""

    seconds = 0.0

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class TestWaiting:
    @pytest.fixture(autouse=True)
    def clock(self, monkeypatch):
        monkeypatch.setattr("attest.collect.readback.polling.time", SleepingClock())

    def test_a_rollout_is_one_item(self, project, web):
        pages = iter([(503, "", {}), {"version": 1}, {"version": 2}])
        web.pages["/"] = lambda _: next(pages)
        project.contract(live(web.url))
        result = project.attest(f"collect http {web.url} --wait 1m --json")
        assert (result.json["facts"]["attempts"], project.size()) == (3, 2) and "attempt 1: HTTP 503" in result.err
        assert "is false" in project.attest(f"show {result.json['id']} --snapshot attempts").out
        project.attest("verify")

    def test_it_ends(self, project, web):
        web.pages["/"] = {"version": 1}
        project.contract(live(web.url, ", wait: 0.5s"))
        project.attest("check", 1)
        assert len(web.seen) > 1

    def test_a_condition_of_ones_own(self, project, web):
        web.pages["/"] = {"version": 1}
        assert project.json(f"collect http {web.url} --expect 'facts.json.version == 2'")["polarity"] == "refutes"
        assert project.json(f"collect http {web.url} --expect 'facts.absent == 2'")["polarity"] == "refutes"

    def test_an_interrupted_wait_is_logged(self, project, web):
        with project.start(f"collect http {web.url} --wait 1m") as process:
            eventually(lambda: web.seen[0])
            process.send_signal(signal.SIGTERM)
            process.communicate()
        assert "interrupted by SIGTERM" in project.json("list")["entries"][0]["summary"]


def test_a_scope_value_stays_in_its_part_of_the_url(project, web):
    project.contract(live("${scope.base}/orders/${scope.order}"))
    project.attest(f"check --scope base={web.url} --scope 'order=../a b?c#d'", 1)
    assert web.seen[0][0] == "/orders/..%2Fa%20b%3Fc%23d"


def test_the_contracts_settings_apply_to_a_typed_probe(project, web, monkeypatch):
    monkeypatch.setenv("SHOP", TOKEN)
    web.pages["/"] = lambda request: {"version": 2 * (request.headers["Authorization"] == f"Bearer {TOKEN}")}
    project.contract(live(web.url, ", bearer_env: SHOP"))
    with Workspace.open(project.path) as ws:
        assert ws.collect("http", url=web.url, wait=5).polarity == "supports" and ws.verify()
        with pytest.raises(AttestError, match="unknown field `uri`"):
            ws.collect("http", uri=web.url)


def test_secrets_in_a_json_body(project, web, monkeypatch):
    monkeypatch.setenv("SHOP", "hidden/one")
    web.pages["/"] = r"""{"echo": "hidden\/one", "password": ["hidden two"], "secret": {"value": "hidden three"},
        "env": [{"name": "DB_PASSWORD", "value": "hidden four"}, {"name": "MODE", "value": "shown"}]}"""
    project.attest(f"collect http {web.url} --header-env X-Key=SHOP")
    assert b"hidden" not in project.stored_bytes() and b"shown" in project.stored_bytes()
