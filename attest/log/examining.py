"""The part of an audit that needs no other entry, done on every core."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

import msgspec
from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.log import index
from attest.log.store import Row
from attest.model.predicates import Seal, originals_of
from attest.model.receipt import LoggedEntry
from attest.model.verdict import Problem
from attest.verify.closure import can_be_sealed, links_of
from attest.verify.integrity import SignedEntry, open_signed, open_unwrapped
from attest.wire import b64

T = TypeVar("T")

# Starting the workers takes as long as examining this many pages without them.
FEWEST_PAGES = 8
# The process that feeds them cannot keep more busy, and each takes 35 MB.
MAX_WORKERS = 4


class Examined(Struct, frozen=True, array_like=True, gc=False):
    """All that the rest of an audit needs of an entry. `links` and `seal` are in MessagePack."""

    index: int
    problem: Problem | None
    id: str = ""
    kind: str = ""
    leaf_hash: bytes = b""
    about: set[str] = set()
    mentions: set[str] = set()
    originals: list[str] = []
    links: bytes | None = None
    seal: bytes | None = None


def examined(pages: Iterable[list[Row]] | Iterable[list[LoggedEntry]]) -> Iterator[list[Examined]]:
    """In order, with only a few pages in memory."""
    decoder = msgspec.msgpack.Decoder(list[Examined])
    jobs = ((isinstance(page[0], Row), msgspec.msgpack.encode(page)) for page in pages)
    return map(decoder.decode, _on_every_core(_examine_page, jobs))


def _examine_page(job: tuple[bool, bytes]) -> bytes:
    page = msgspec.msgpack.decode(job[1], type=list[Row] if job[0] else list[LoggedEntry])
    return msgspec.msgpack.encode(list(map(_examine, page)))


def _examine(given: Row | LoggedEntry) -> Examined:
    try:
        if isinstance(given, LoggedEntry):
            return _summed_up(given.index, open_signed(given.envelope, b64.decode(given.verifier)), None)
        entry = open_unwrapped(given.payload, given.signature, given.verifier)
    except IntegrityError as error:
        return Examined(given.index, Problem(error.code, error.message))
    is_misfiled = (given.id, given.kind) != (entry.id, entry.predicate.kind)
    return _summed_up(
        given.index, entry, Problem("bad-index", "it is filed under another id or kind") if is_misfiled else None
    )


def _summed_up(at: int, entry: SignedEntry, problem: Problem | None) -> Examined:
    said, pack = entry.predicate, msgspec.msgpack.encode
    keys = index.about_keys(entry), index.mention_keys(entry)
    links = pack(links_of(at, entry.id, said)) if can_be_sealed(said) else None
    seal = pack(said) if isinstance(said, Seal) else None
    return Examined(at, problem, entry.id, said.kind, entry.leaf_hash, *keys, originals_of(said), links, seal)


def _on_every_core(work: Callable[[T], bytes], jobs: Iterator[T]) -> Iterator[bytes]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for job in islice(jobs, FEWEST_PAGES if cores > 1 else None):
        yield work(job)
    if (first := next(jobs, None)) is None:
        return
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    workers, waiting = min(cores, MAX_WORKERS), deque[Future[bytes]]()
    with ProcessPoolExecutor(workers, get_context("spawn"), _follow_the_parent) as pool:
        try:
            for job in chain([first], jobs):
                waiting.append(pool.submit(work, job))
                if len(waiting) > 3 * workers:
                    yield waiting.popleft().result()
            yield from (each.result() for each in waiting)
        except BrokenExecutor:
            raise AttestError("io-error", "a worker of the audit died", "is memory short?") from None


def _follow_the_parent() -> None:
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
