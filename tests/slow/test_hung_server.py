"""A server that hangs or drips is waited for once, and a transfer that makes progress is not cut off."""

import threading
import time
from contextlib import closing, suppress

import pytest

from attest import AttestError
from attest.log import connection

CHUNK = 1 << 16


@pytest.fixture
def notices():
    return []


@pytest.fixture
def client(web, monkeypatch, notices):
    monkeypatch.setenv("ATTEST_LOG_TIMEOUT", "2")
    with closing(connection.ServerConnection(web.url, None, notices.append)) as opened:
        yield opened


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda request: released.wait() and None
    released.set()


def drip(request):
    with suppress(OSError):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
        while True:
            request.wfile.write(b" ")
            time.sleep(0.05)


@pytest.mark.parametrize("drips", [False, True])
def test_a_process_waits_for_a_stalled_server_once_and_says_so(client, web, notices, hang, drips):
    web.pages["/"] = drip if drips else hang
    notices_at_each_save = []
    for each in (client, client, connection.ServerConnection(web.url, None)):
        with pytest.raises(AttestError, match="timed out") as raised:
            each.fetch("/", body=b"{}", on_fault=lambda: notices_at_each_save.append(len(notices)))
        assert "ATTEST_LOG_TIMEOUT" in raised.value.hint
    assert len(web.seen) == len(notices) == 1 and "waiting for the log" in notices[0]
    assert notices_at_each_save[0] == 0


def test_a_long_lived_program_tries_again_later(client, web, hang, monkeypatch):
    monkeypatch.setattr(connection, "_REST_SECONDS", 0)
    monkeypatch.setattr(connection, "_SECOND_CHANCE_SHARE", 100)
    web.pages["/"] = hang
    with pytest.raises(AttestError, match="timed out"):
        client.fetch("/")
    web.pages["/"] = "back"
    assert client.fetch("/").content == b"back"


def test_an_upload_and_a_reply_that_make_progress_outlast_the_timeout(client, web, monkeypatch):
    monkeypatch.setattr(connection, "_CHECKED_BYTES_PER_SECOND", 1 << 40)

    def slow_echo(request):
        chunks = []
        for _ in range(60):
            chunks.append(request.rfile.read(CHUNK))
            time.sleep(0.05)
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for chunk in chunks:
            request.wfile.write(chunk)
            time.sleep(0.05)

    web.pages["/"] = slow_echo
    assert client.fetch("/", body=bytes(60 * CHUNK)).content == bytes(60 * CHUNK)


def test_a_seal_may_take_longer_than_the_timeout(client, web):
    web.pages["/v1/seals"] = lambda request: time.sleep(2.5) or request.rfile.read(2)
    assert client.fetch("/v1/seals", body=b"{}").content == b"{}"


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_timeout_that_is_no_number_of_seconds_is_refused(monkeypatch, value):
    monkeypatch.setenv("ATTEST_LOG_TIMEOUT", value)
    with pytest.raises(AttestError, match="ATTEST_LOG_TIMEOUT cannot be"):
        connection.ServerConnection("http://127.0.0.1:1", None)
