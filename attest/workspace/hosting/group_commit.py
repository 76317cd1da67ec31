"""Appends that arrive while one commit is under way share the next."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from attest.errors import AttestError
from attest.log.log import Log
from attest.model.http_api import messages as api
from attest.model.trust.types import Trust
from attest.verify.integrity import SignedEntry
from attest.wire import b64

_Job = tuple[Sequence[SignedEntry], int, "Future[api.Appended]"]
_MAX_JOBS = 512


class Committer:
    def __init__(self, log: Log, trust: Callable[[], Trust], on_commit: Callable[[int], None]) -> None:
        self._log, self._trust, self._on_commit = log, trust, on_commit
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="committer", daemon=True)
        self._thread.start()

    def submit(self, entries: Sequence[SignedEntry], since: int) -> "Future[api.Appended]":
        done: Future[api.Appended] = Future()
        done.set_running_or_notify_cancel()
        self._jobs.put((entries, since, done))
        return done

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _MAX_JOBS and not self._jobs.empty():
                taken.append(self._jobs.get())
            jobs = [each for each in taken if each is not None]
            try:
                self._commit(jobs)
            except Exception as error:
                for done in (each for _, _, each in jobs if not each.done()):
                    done.set_exception(error)
            if len(jobs) < len(taken):
                return

    def _commit(self, jobs: list[_Job]) -> None:
        if not jobs:
            return
        results = self._log.append_each([entries for entries, _, _ in jobs], self._trust())
        placed = [each for result in results if not isinstance(result, AttestError) for each in result.values()]
        self._on_commit(sum(each.new for each in placed))
        with self._log.read() as reader:
            indexes = [each.index for each in placed]
            proofs = dict(zip(indexes, reader.proofs(indexes), strict=True))
            links = reader.consistencies({since for _, since, _ in jobs})
        for (_, since, done), result in zip(jobs, results, strict=True):
            if isinstance(result, AttestError):
                done.set_exception(result)
            else:
                entries = [api.Inclusion(i, each.index, each.new, proofs[each.index]) for i, each in result.items()]
                done.set_result(api.Appended(reader.note, list(map(b64.encode, links[since])), entries))
