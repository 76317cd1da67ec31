"""W3C PROV-JSON: each entry is an entity, made by an activity that its signer, an agent, carried out."""

from collections import defaultdict
from typing import Any

from attest.log.reader import Reader
from attest.model.statements.predicates import Decision, Evidence, time_of
from attest.model.statements.subject import Subject
from attest.model.statements.summary import summarise
from attest.model.times import format_instant
from attest.model.trust.types import Trust
from attest.verify.integrity import VerifiedEntry
from attest.workspace.ledger.listing import signer_name


class _Graph:
    def __init__(self, trust: Trust) -> None:
        self._trust = trust
        self.records: dict[str, dict[str, Any]] = defaultdict(dict)

    def relate(self, relation: str, **ends: str) -> None:
        count = len(self.records[relation])
        self.records[relation][f"_:{relation}{count}"] = {f"prov:{role}": name for role, name in ends.items()}

    def subject(self, subject: Subject) -> str:
        name = f"subject:{subject.algorithm}-{subject.hex}"
        self.records["entity"].setdefault(name, {"prov:label": subject.name, "attest:digest": subject.ref})
        return name

    def entry(self, entry: VerifiedEntry) -> None:
        said = entry.predicate
        entity, activity, agent = f"entry:{entry.id}", f"activity:{entry.id}", f"key:{said.signer}"
        facts = {"prov:label": summarise(said, entry.subjects[0]), "attest:kind": said.kind}
        if isinstance(said, Evidence):
            facts |= {"attest:type": said.type, "attest:polarity": said.polarity}
        elif isinstance(said, Decision):
            facts["attest:status"] = said.status.value
        method = said.provenance.capture_method.name if isinstance(said, Evidence) else said.kind
        self.records["entity"][entity] = facts
        self.records["activity"][activity] = {"prov:label": method, "prov:endTime": format_instant(time_of(said))}
        self.records["agent"][agent] = {"prov:label": signer_name(entry, self._trust) or "an unknown key"}
        self.relate("wasGeneratedBy", entity=entity, activity=activity)
        self.relate("wasAssociatedWith", activity=activity, agent=agent)
        self.relate("wasAttributedTo", entity=entity, agent=agent)
        built_from = said.provenance.built_from if isinstance(said, Evidence) else None
        for subject in entry.subjects:
            if built_from and subject.algorithm == "sha256":
                source = self.subject(next((e for e in entry.subjects if e.ref == built_from), Subject.of(built_from)))
                self.relate("wasGeneratedBy", entity=self.subject(subject), activity=activity)
                self.relate("wasDerivedFrom", generatedEntity=self.subject(subject), usedEntity=source)
            else:
                self.relate("used", activity=activity, entity=self.subject(subject))


def document(entry: VerifiedEntry, reader: Reader, trust: Trust) -> dict[str, Any]:
    graph = _Graph(trust)
    graph.entry(entry)
    if isinstance(entry.predicate, Decision):
        contract = graph.subject(Subject.of(entry.predicate.question.contract, "the contract"))
        graph.relate("used", activity=f"activity:{entry.id}", entity=contract)
        cited = {each.id: each for claim in entry.predicate.claims for each in claim.evidence}
        for item in filter(None, map(reader.get, cited)):
            graph.entry(item)
            graph.relate("used", activity=f"activity:{entry.id}", entity=f"entry:{item.id}")
            if cited[item.id].state == "admitted":
                graph.relate("wasDerivedFrom", generatedEntity=f"entry:{entry.id}", usedEntity=f"entry:{item.id}")
    prefixes = {name: f"urn:attest:{name}:" for name in ("entry", "activity", "key", "subject")}
    return {"prefix": {"attest": "urn:attest:term:", **prefixes}, **graph.records}
