"""A PDF's text is remembered within a process, and nowhere else."""

import hashlib
import json

import pdfs

from attest.collect.quotes import pdf
from attest.version import __version__


def test_text_left_in_the_workspace_cannot_make_a_false_quote_verify(real):
    policy = pdfs.policy(hours=24)
    real.write("../policy.pdf", policy)
    real.contract("""
        task_type: t
        required:
          - type: document_span
            collect: {span: {path: ../policy.pdf, quote: within 99 hours}}
    """)
    forged = json.dumps({"text": "Free cancellation within 99 hours of booking."})
    real.write(f".attest/sources/{hashlib.sha256(policy).hexdigest()}-{__version__}.json", forged)
    assert "within 24 hours" in real.refused("check", "quote-not-found")


def test_each_of_many_pdfs_is_read_once_and_no_text_is_written(project, monkeypatch):
    documents = [pdfs.pdf([f"Leaflet {number} sets a fee.", "It can be waived."]) for number in range(6)]
    for number, document in enumerate(documents):
        project.write(f"../{number}.pdf", document)
    reads = []
    read_pdf = pdf.read_pdf

    def counted_read(data, progress):
        reads.append(data)
        return read_pdf(data, progress)

    monkeypatch.setattr(pdf, "read_pdf", counted_read)
    for quote in ("sets a fee", "can be waived"):
        for number in range(len(documents)):
            assert project.json(f"collect span ../{number}.pdf --quote '{quote}'")["facts"]["quote"] == quote
    assert reads == documents
    assert not (project.path / ".attest/sources").exists()
