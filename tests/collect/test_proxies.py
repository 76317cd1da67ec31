"""Read-backs, the log's client and requests to other services all treat the proxy variables alike."""

import hashlib
import os
import socket
import ssl
import time

import pytest
from authorities import PEM, Root, new_key
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from proxy import LOGIN, PASSWORD, USER, LoopbackProxy, basic_token
from services import Web

from attest import AttestError, http
from attest.collect.readback.download import Downloader
from attest.log import connection

# Loopback never takes a proxy, so the servers go by a name that only these tests can resolve.
HOST = "shop.test"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo

    def to_loopback(host, *arguments, **options):
        assert host in (HOST, "localhost", "127.0.0.1")
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    monkeypatch.setattr(connection, "_PAUSES", (0, 0))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """A file with a server's certificate and key, whose root is in SSL_CERT_FILE."""
    root, key = Root("proxy tests"), new_key()
    names = x509.SubjectAlternativeName([x509.DNSName(HOST), x509.DNSName("localhost")])
    leaf = root.sign(root.draft(key.public_key(), x509.Name([])).add_extension(names, True))
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(leaf.public_bytes(PEM) + private)
    (tmp_path / "root.pem").write_bytes(root.certificate.public_bytes(PEM))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    return tmp_path / "server.pem"


@pytest.fixture
def secure(certificate):
    with Web(certificate) as server:
        server.pages["/page"] = "hello"
        server.url = f"https://{HOST}:{server.server_port}"
        yield server


@pytest.fixture
def plain(web):
    web.pages["/page"] = "hello"
    web.url = f"http://{HOST}:{web.server_port}"
    return web


@pytest.fixture
def proxy():
    with LoopbackProxy() as server:
        yield server


def by_log_client(url):
    client = connection.ServerConnection(url, "token")
    try:
        return client.fetch("/page").content
    finally:
        client.close()


def by_read_back(url):
    return Downloader(None, None, 1000).get(f"{url}/page", {}, 20).body


def by_request(url):
    return http.request(f"{url}/page")[1]


every_client = pytest.mark.parametrize("fetch", [by_log_client, by_read_back, by_request])


def failure_of(fetch, url):
    with pytest.raises((AttestError, http.NoReply)) as failure:
        fetch(url)
    return str(failure.value)


@every_client
@pytest.mark.parametrize(
    ("variable", "prefix"),
    [
        ("HTTPS_PROXY", f"http://{LOGIN}"),
        ("https_proxy", f"HTTP://{LOGIN}"),
        ("HTTPS_PROXY", LOGIN),
        ("HTTPS_PROXY", f"http://{USER}:{PASSWORD}"),
    ],
    ids=["whole", "lower-case", "no-scheme", "not-encoded"],
)
def test_https_takes_a_tunnel(fetch, secure, proxy, monkeypatch, variable, prefix):
    monkeypatch.setenv(variable, f"{prefix}@{proxy.address}")
    assert fetch(secure.url) == b"hello"
    assert proxy.served == [("CONNECT", f"{HOST}:{secure.server_port}")]
    ((_, headers),) = secure.seen
    assert headers["Host"] == f"{HOST}:{secure.server_port}" and "Proxy-Authorization" not in headers


@every_client
def test_a_bare_address_is_a_proxy(fetch, secure, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    assert "407" in failure_of(fetch, secure.url) and secure.seen == []


@every_client
def test_a_proxy_that_has_tls(fetch, secure, certificate, monkeypatch):
    with LoopbackProxy(certificate) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert "certificate is not trusted" in failure_of(fetch, secure.url) and proxy.served == []
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("127.0.0.1", "localhost"))
        assert fetch(secure.url) == b"hello" and len(proxy.served) == 1


@every_client
def test_the_server_is_checked_inside_the_tunnel(fetch, secure, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert "certificate is not trusted" in failure_of(fetch, secure.url.replace(HOST, "other.test"))
    assert proxy.served and secure.seen == []


@every_client
@pytest.mark.parametrize(
    ("variable", "value"), [("NO_PROXY", f"a.test, {HOST}"), ("no_proxy", ".test"), ("NO_PROXY", "*"), ("NO_PROXY", "")]
)
def test_no_proxy(fetch, secure, proxy, monkeypatch, variable, value):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv(variable, value or f"{HOST}:{secure.server_port}")
    assert fetch(secure.url) == b"hello" and proxy.served == []


@every_client
def test_loopback_takes_no_proxy(fetch, secure, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert fetch(secure.url.replace(HOST, "localhost")) == b"hello" and proxy.served == []


@pytest.mark.parametrize("fetch", [by_log_client, by_read_back])
def test_plain_http_of_the_log_and_of_read_backs_takes_no_proxy(fetch, plain, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("ATTEST_ALLOW_HTTP", "1")
    assert fetch(plain.url) == b"hello" and proxy.served == []


def test_plain_http_to_other_services_is_forwarded(plain, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", f"{LOGIN}@{proxy.address}")
    plain.pages["/echo"] = lambda request: request.rfile.read(int(request.headers["Content-Length"]))
    assert http.request(f"{plain.url}/echo", b"sent") == (200, b"sent")
    assert proxy.served == [("POST", f"{plain.url}/echo")]


def test_a_forwarding_proxys_refusal_is_not_passed_on(plain, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"{USER}:hush-wrong@{proxy.address}")
    message = failure_of(by_request, plain.url)
    assert "407" in message and "hush" not in message


@every_client
@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("http://me:Hush%2Dwrong@{}", "407"),
        ("socks5://me:Hush-wrong@{}", "HTTPS_PROXY is not like"),
        ("http://me:Hush-wrong", "HTTPS_PROXY is not like"),
    ],
)
def test_no_message_holds_the_credentials(fetch, secure, proxy, monkeypatch, value, reason):
    monkeypatch.setenv("HTTPS_PROXY", value.format(proxy.address))
    message = failure_of(fetch, secure.url)
    assert reason in message and secure.seen == []
    assert "hush" not in message.lower() and basic_token("me:Hush-wrong").lower() not in message.lower()


def test_evidence_names_the_servers_certificate_and_no_credentials(project, secure, certificate, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    leaf = x509.load_pem_x509_certificate(certificate.read_bytes()).public_bytes(PEM).decode()
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(leaf)).hexdigest()
    assert project.json(f"collect http {secure.url}/page")["facts"]["tls_sha256"] == digest
    monkeypatch.setenv("HTTPS_PROXY", f"me:hush-wrong@{proxy.address}")
    assert "407" in project.json(f"collect http {secure.url}/page")["facts"]["problems"][0]
    stored = project.stored_bytes().lower()
    assert b"hush" not in stored and basic_token("me:hush-wrong").lower().encode() not in stored


@pytest.mark.parametrize("proxy_has_tls", [False, True])
@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nEndless: "])
def test_a_drip_through_a_tunnel_meets_the_deadline(secure, certificate, monkeypatch, proxy_has_tls, start):
    def drip_for_ever(request):
        request.wfile.write(start)
        while request.wfile.write(b"x"):
            time.sleep(0.05)

    secure.pages["/"] = drip_for_ever
    with LoopbackProxy(certificate if proxy_has_tls else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("127.0.0.1", "localhost"))
        with pytest.raises(http.NoReply, match=f"no answer from {HOST}: timed out after"):
            Downloader(None, None, 1 << 20).get(secure.url, {}, 0.5)
