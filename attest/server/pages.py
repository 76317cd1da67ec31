"""The server's pages: search, a subject's history, a verdict, an entry, and agents' runs."""

from typing import Annotated

from msgspec import Meta, Struct, structs

from attest.errors import AttestError
from attest.log import index
from attest.log.reader import Reader
from attest.model.http_api.messages import Grant, Size
from attest.model.statements.predicates import Decision
from attest.model.statements.subject import NAME, RUN, Subject, is_ref
from attest.model.vocabulary import Status
from attest.report import html
from attest.server.routes import Raw, Route
from attest.verify.integrity import VerifiedEntry
from attest.workspace.evaluation import compare as evaluation
from attest.workspace.hosting.service import Search, Service
from attest.workspace.ledger.listing import entry_line
from attest.workspace.verdicts import details as casefile

Text = Annotated[str, Meta(max_length=500)]
_PAGE = 50


class Looking(Struct, frozen=True):
    subject: Text = ""
    claim: Text = ""
    run: Text = ""
    status: Status | None = None
    before: Size | None = None


class History(Struct, frozen=True):
    ref: Text
    before: Size | None = None


class Named(Struct, frozen=True):
    id: Text


class Agents(Struct, frozen=True):
    a: Text = ""
    b: Text = ""
    task: Text = ""


class Pages:
    def __init__(self, service: Service) -> None:
        self._service, self._workspace = service, service.workspace

    def routes(self) -> list[Route]:
        return [
            Route("/", "", self.search, Looking),
            Route("/subjects/{ref}", "", self.history, History),
            Route("/entries/{id}", "", self.entry, Named),
            Route("/eval", "", self.agents, Agents),
        ]

    def search(self, grant: Grant, query: Looking) -> Raw:
        subject, claim, run = (each.strip() for each in (query.subject, query.claim, query.run))
        named = Subject.labelled(NAME, subject[5:]).ref if subject.startswith("name:") else index.name_key(subject)
        keys = [subject if is_ref(subject) else named] * bool(subject) + [Subject.labelled(RUN, run).ref] * bool(run)
        keys += [index.claim_key(claim)] * bool(claim) + [index.status_key(query.status or "")] * bool(query.status)
        with self._service.read() as reader:
            found = self._service.search(grant, reader, Search(["verdict"], None, keys, query.before, _PAGE))
            head = reader.head
        asked = {name: value for name, value in structs.asdict(query).items() if value and name != "before"}
        return self._listing("search.html", found, asked=asked, head=head)

    def history(self, grant: Grant, query: History) -> Raw:
        if not is_ref(query.ref):
            raise AttestError("not-found", "that is no subject's digest")
        searches = (
            Search(index.SEALED_KINDS, query.ref, [], query.before, _PAGE),
            Search(["verdict"], None, [query.ref], query.before, _PAGE),
        )
        with self._service.read() as reader:
            found = [each for asked in searches for each in self._service.search(grant, reader, asked)]
        found.sort(key=lambda each: -each.index)
        known = (one for each in found for one in each.subjects if one.ref == query.ref)
        return self._listing("history.html", found[:_PAGE], asked={}, subject=next(known, Subject.of(query.ref)))

    def entry(self, grant: Grant, query: Named) -> Raw:
        def get(digest: str) -> bytes:
            if not grant.snapshots:
                raise AttestError("forbidden", "")
            return self._workspace.snapshots.get(digest)

        with self._service.read() as reader:
            entry = self._one(grant, reader, query.id)
            if isinstance(entry.predicate, Decision):
                self._service.closure(grant, reader, [each.ref for each in entry.predicate.question.roots], None)
                return _page(
                    html.verdict_page(
                        casefile.of_entry(self._workspace, reader, entry, casefile.fetcher(get)), served=True
                    )
                )
            trust = self._workspace.config.trust()
            mentions = [
                *self._service.search(grant, reader, Search(mentions=[entry.ref])),
                *self._service.search(grant, reader, Search(about=entry.ref)),
            ]
        lines = [entry_line(each, trust) for each in (entry, *sorted(mentions, key=lambda each: -each.index))]
        return _page(html.entry_page(entry, lines[0], lines[1:], casefile.fetcher(get)))

    def agents(self, grant: Grant, query: Agents) -> Raw:
        if grant.tenants is not None:
            raise AttestError("forbidden", "this page counts every tenant's runs, and this token has only some")
        selection = evaluation.Selection(task=query.task or None)
        if query.a and query.b:
            return _page(
                html.evaluation_page(
                    evaluation.compare(self._workspace, query.a, query.b, selection, _silent), served=True
                )
            )
        return _page(
            html.evaluation_page(
                evaluation.evaluate(self._workspace, query.a or query.b or None, selection, _silent), served=True
            )
        )

    def _one(self, grant: Grant, reader: Reader, prefix: str) -> VerifiedEntry:
        found = self._service.starting_with(grant, reader, prefix)
        if len(found) != 1:
            raise AttestError("unknown-id", "no one entry has that id")
        return found[0]

    def _listing(self, template: str, found: list[VerifiedEntry], **more: object) -> Raw:
        trust = self._workspace.config.trust()
        rows = [(entry_line(e, trust), e.predicate if isinstance(e.predicate, Decision) else None) for e in found]
        return _page(
            html.render(
                template, served=True, rows=rows, older=found[-1].index if len(found) == _PAGE else None, **more
            )
        )


def _page(text: str) -> Raw:
    return Raw(text.encode(), "text/html; charset=utf-8", html.headers())


def _silent(done: int, total: int) -> None:
    pass
