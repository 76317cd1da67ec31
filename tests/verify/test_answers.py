"""An answer's claims, their spans, and sources that change."""

import json

import pdfs
import pytest
from sim import contract_of

import attest

FREE = "Free cancellation within 24 hours"
VERIFY = "verify --subject ../a.md"


@pytest.fixture
def desk(repo):
    repo.attest("init --template cited_answer")
    repo.write("../policy.pdf", pdfs.policy())
    return repo


def answer(desk, text, name="a.md", flags=""):
    desk.write(f"../{name}", text)
    return desk.json(f"claims ../{name} {flags}")


def cite(desk, quote=FREE, claim="s1", source="policy.pdf", name="a.md", flags=""):
    return desk.attest(f"collect span ../{source} --quote '{quote}' --subject ../{name} --claim {claim} {flags}").id


def statuses(desk, code, line=VERIFY):
    return {each["id"]: each["status"].removeprefix("SUCCESS_") for each in desk.json(line, code)["claims"]}


def reason(desk, flags="", code=3):
    return desk.evidence(f"{VERIFY} {flags}", code, claim=1)[-1]["reason"]


def test_24_hours_verifies_for_a_stranger_too_and_48_on_the_same_span_does_not(desk):
    answer(desk, f"{FREE}.[1]\nThe Basic change fee is $50.")
    span = cite(desk)
    assert statuses(desk, 3) == {"answer": "VERIFIED", "s1": "VERIFIED", "s2": "UNVERIFIED"}
    cite(desk, "50", "s2")
    desk.attest(f"{VERIFY} --receipt ../r.json")
    desk.write("../trust.yaml", desk.attest("trust export").out)
    received = "receipt verify ../r.json --trust ../trust.yaml --subject ../a.md --contract attest.yaml"
    assert "page 3, table 1, row 2, column 2" in desk.attest(received).out
    desk.write("../r.json", json.dumps({**json.loads(desk.read("../r.json")), "snapshots": {}}))
    desk.attest(received, 6)
    answer(desk, "Free cancellation within 48 hours.")
    desk.attest(f"bind {span} --subject ../a.md")
    assert reason(desk) == "numbers-differ" and "no span has 48 hours" in desk.attest(VERIFY, 3).out
    desk.attest("log audit")


def test_in_chinese(desk):
    desk.write("../zh.pdf", pdfs.chinese_policy())
    answer(desk, "二十四小时内可以免费取消。基础票价的改签费是300元。")
    cite(desk, "24小时内可免费取消", source="zh.pdf")
    cite(desk, "300", "s2", "zh.pdf")
    desk.attest(VERIFY)
    answer(desk, "48小时内可以免费取消。")
    cite(desk, "24小时内可免费取消", source="zh.pdf")
    assert reason(desk) == "numbers-differ"


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ([], "is empty"),
        ([FREE], 'no claim covers ". Pets stay free."'),
        ([{"says": FREE, "offsets": [0, 50]}, "Not in it"], None),
        ([{"says": "Cancelling is free", "offsets": [0, 50]}], 'no claim covers "24 hours"'),
    ],
)
def test_a_list_must_cover_the_answer(desk, listed, words):
    desk.write("../list.json", json.dumps(listed))
    answer(desk, f"{FREE}. Pets stay free.", flags="--list ../list.json")
    whole = desk.json(VERIFY, 3)["claims"][0]
    assert words in whole["notes"][0] if words else whole["status"] == "SUCCESS_VERIFIED"


def test_a_list_cannot_split_a_number(desk):
    desk.write("../list.json", json.dumps(["It costs $5", {"says": "0", "quote": "0."}]))
    answer(desk, "It costs $50.", flags="--list ../list.json")
    assert statuses(desk, 3)["answer"] == "UNVERIFIED"


def test_a_contract_may_exempt_a_heading_but_not_everything(desk):
    desk.contract("each: {required: [document_span], exempt: [Answer]}")
    answer(desk, f"## Answer\n1、{FREE} [doc1].")
    cite(desk, claim="s2")
    assert 'exempt by the contract: "Answer"' in desk.attest(VERIFY).out
    answer(desk, "Answer")
    desk.attest(VERIFY, 3)


def test_revise_refuses_what_would_miss_or_mislead(desk):
    answer(desk, FREE)
    cite(desk, flags="--revision v7")
    first = desk.write("../v7.pdf", pdfs.policy())
    desk.write("../policy.pdf", pdfs.policy(hours=12))
    assert "has changed since" in desk.refused("revise ../policy.pdf ../v7.pdf", "unknown-source")
    assert desk.json("revise ./../policy.pdf@v7 ../policy.pdf")["affected"]
    desk.attest(f"revise {first} ../policy.pdf")
    assert "itself revised" in desk.refused(f"revise terms@v8 {first} --carry", "not-allowed")


def test_no_list_or_the_actors_own_is_not_enough(desk):
    desk.write("../a.md", FREE)
    cite(desk)
    assert "attest claims" in desk.attest(VERIFY, 3).out
    answer(desk, FREE, flags="--as agent")
    assert statuses(desk, 3) == {"answer": "UNVERIFIED", "s1": "VERIFIED"}


def test_a_later_list_removes_nothing_until_an_admin_clears_the_first(desk):
    first = answer(desk, f"{FREE}. Pets stay free.")["id"]
    desk.write("../list.json", json.dumps([{"says": FREE, "offsets": [0, 50]}]))
    desk.attest("claims ../a.md --list ../list.json")
    cite(desk)
    desk.attest(f"revoke {first} --reason shorter")
    assert statuses(desk, 3) == {"answer": "VERIFIED", "s1": "VERIFIED", "s2": "UNVERIFIED", "s1 (2)": "VERIFIED"}
    desk.attest(f"revoke {first} --as admin --clear --reason 'split wrongly'")
    desk.attest(VERIFY)


def test_mistakes_are_refused(desk):
    answer(desk, f"{FREE}. More.")
    line = f"collect span ../policy.pdf --quote '{FREE}'"
    assert "s1, s2" in desk.refused(f"{line} --subject ../a.md --claim s9 --refutes", "no-claim")
    assert "--subject" in desk.refused(f"{line} --claim s1", "bad-usage")
    assert "--subject" in desk.refused("verify", "bad-usage")
    for listed in ("{", '[{"say": "x"}]', '[{"says": "x", "quote": "absent"}]', '[{"says": "x", "offsets": [0, 99]}]'):
        desk.write("../list.json", listed)
        desk.refused("claims ../a.md --list ../list.json", "bad-claims")
    desk.write("../a.md", "Use ghp_" + "a1" * 18)
    desk.refused("claims ../a.md", "secret-refused")


def test_two_sources_that_disagree(desk):
    desk.write("../faq.md", "There is no free cancellation.")
    answer(desk, FREE)
    cite(desk)
    cite(desk, "no free cancellation", source="faq.md", flags="--refutes")
    assert statuses(desk, 4)["s1"] == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("span", "asker", "expected"),
    [
        ("--scope group=hr,legal", "--scope group=legal", None),
        ("--scope group=*", "--scope group=sales", None),
        ("--scope group=*", "", None),
        ("--scope group=hr", "--scope group=sales", "wrong-scope"),
        ("--scope group=hr", "--scope group=*", "wrong-scope"),
        ("--scope group=hr", "", "wrong-scope"),
        ("--valid-at 2999-01-01", "", "not-yet-valid"),
        ("--expires-at 2020-01-01", "", "stale"),
    ],
)
def test_permission_and_effective_dates(desk, span, asker, expected):
    answer(desk, FREE)
    cite(desk, flags=span)
    assert reason(desk, asker, 3 if expected else 0) == expected


def test_a_revised_pdf_unverifies_its_answers_and_replay_explains_the_past(desk):
    answer(desk, FREE)
    span, verdict = cite(desk), desk.json(VERIFY)["id"]
    answer(desk, "You can cancel for 24 hours.", "b.md")
    desk.attest(f"bind {span} --subject ../b.md")
    desk.write("../v2.pdf", pdfs.policy(hours=12))
    affected = desk.json("revise ../policy.pdf ../v2.pdf --carry --reason 'new terms'")["affected"]
    assert [(each["subject"]["name"], each["why"]) for each in affected] == [
        (f"../{n}.md", "the quote is gone") for n in "ab"
    ]
    assert reason(desk) == "source-revised"
    desk.attest("verify --subject ../b.md", 3)
    assert FREE in desk.attest(f"replay {verdict}").out
    assert "new terms" in desk.attest(f"replay {verdict} --known-now", 1).out
    cite(desk)
    assert reason(desk) == "source-revised"


def test_carrying_keeps_what_still_stands_in_a_file_that_was_overwritten(desk):
    answer(desk, f"{FREE}. The fee is $50. Breakfast ends at 10:30.")
    span = desk.attest(f"collect span ../policy.pdf --quote '{FREE}' --candidate").id
    desk.attest(f"bind {span} --subject ../a.md --claim s1")
    cite(desk, "50", "s2")
    cite(desk, "until 10:30", "s3", flags="--as agent")
    desk.write("../policy.pdf", pdfs.policy(note="Only on Sundays."))
    done = desk.json("revise ../policy.pdf ../policy.pdf --carry --revision v2")
    assert [bool(each["carried"]) for each in done["affected"]] == [True, False, False]
    assert ["footnotes changed" in done["affected"][1]["why"], "weaker" in done["affected"][2]["why"]] == [True] * 2
    assert list(statuses(desk, 3).values()) == ["VERIFIED", "VERIFIED", "UNVERIFIED", "UNVERIFIED"]
    desk.attest(f"revoke {done['ids'][0]} --as admin --clear --reason 'the wrong file'")
    assert statuses(desk, 3)["s2"] == "VERIFIED"
    desk.refused("revise ../absent.pdf ../policy.pdf", "unknown-source")


SCHEMA = """task_type: t
min_source: self_report
required:
  - type: order
    schema: {required: [id], properties: {id: {type: integer, minimum: 1}, code: {const: "7"}, paid: {const: true}}}
"""


@pytest.mark.parametrize(
    ("facts", "code"), [("id=3 --fact 'code=\"7\"' --fact paid=true", 0), ("id=0", 1), ("id=x", 1), ("other=1", 1)]
)
def test_a_schema_on_facts(repo, facts, code):
    repo.set_up(SCHEMA).attest(f"record --type order --fact {facts}")
    assert code == 0 or "does not fit the schema" in repo.evidence("verify", code)[0]["detail"]
    repo.attest("verify", code)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SCHEMA.replace("minimum", "minimun"), "minimun"),
        (SCHEMA.replace("type: integer", "$ref: 'https://x.example/s'"), "a receipt would lack"),
        ("each: {optional: [document_span]}", "requires nothing"),
        ("each: {required: [a]}\nclaims: {c: {required: [a]}}", "in place of"),
        ("claims: {c: {required: [{type: document_span, numbers_match: true}]}}", "says"),
        ("each: {required: [{type: a, judge: {principal: j, min: 0}}]}", "above 0"),
    ],
    ids=range(6),
)
def test_a_contract_that_would_check_less_than_it_seems_to_is_refused(text, words):
    with pytest.raises(attest.AttestError, match=words):
        contract_of(text)


class TestOneCall:
    TERMS = "Welcome. Free cancellation within twenty-four hours. Pets are not allowed in the spa."

    @pytest.fixture
    def ws(self, desk):
        with attest.Workspace.open(desk.path) as opened:
            yield opened

    def test_each_sentence_gets_its_citation(self, ws):
        pets = {"text": "Pets are not allowed in the spa.", "path": "../policy.pdf"}
        chunks = [pets, {"text": self.TERMS[:52], "ref": "wiki/terms", "revision": "7"}, "二十四小时内可免费取消。"]
        cited = ws.cite(f"{FREE} [2]. Pets are not allowed in the spa. 24小时内可免费取消。", chunks)
        assert cited and [each.spans[0].locator for each in cited.citations] == ["line 1", "page 1", "line 1"]
        assert (cited.citations[0].spans[0].ref, cited.citations[0].spans[0].revision) == ("wiki/terms", "7")

    @pytest.mark.parametrize(
        ("sentence", "chunk"),
        [
            ("Free cancellation within 48 hours.", TERMS),
            ("Pets are allowed in the spa.", TERMS),
            ("24.", TERMS),
            ("Members get upgrades.", "Members get upgrades only on Sundays."),
            ("Adults pay $10 and children pay $50.", "Adults pay $50 and children pay $10."),
            ("Dogs are not allowed, cats are allowed.", "Dogs are allowed, cats are not allowed."),
            ("It is safe.", "It is safe? No."),
            ("会员免费。", "会员免运费。"),
            ("Take vitamin A.", "Take vitamin D."),
            ("Latency is < 5 ms.", "Latency is > 5 ms."),
            ("Use C++.", "Use C#."),
        ],
        ids=range(11),
    )
    def test_a_chunk_is_only_a_candidate(self, ws, sentence, chunk):
        assert not ws.cite(sentence, [chunk])

    def test_a_file_may_qualify_its_chunk(self, ws, desk):
        desk.write(
            "../s.md",
            "Wifi is free.[^1] For gold members, lounge access is included. Use [the `app`](/a).\n\n[^1]: Lobby.",
        )
        found = {
            text: bool(ws.cite(text, [{"text": text, "path": "../s.md"}]))
            for text in ("Wifi is free.", "lounge access is included.", "Use [the `app`](/a).")
        }
        assert list(found.values()) == [False, False, True]

    def test_a_list_cannot_reverse_the_answer(self, ws):
        claims = [{"says": "Pets stay free.", "quote": "Pets do not stay free."}]
        assert (
            'no claim covers "not"'
            in ws.cite("Pets do not stay free.", ["Pets stay free."], claims=claims).verdict.claims[0].notes
        )

    def test_a_later_chunk_can_overturn_an_earlier_one(self, ws):
        assert ws.cite("The gym is open.", ["The gym is open."])
        assert ws.cite("The gym is open.", ["The gym isn't open."]).verdict.status == "INCONCLUSIVE"

    def test_chunks_that_disagree(self, ws):
        chunks = [f"{FREE}.", "Free cancellation within 48 hours."]
        assert ws.cite(FREE, chunks).verdict.status == "INCONCLUSIVE"
        assert ws.cite(f"{FREE}.", [chunks[0], {"text": chunks[1], "expires_at": "2020-01-01"}])

    def test_what_the_asker_may_not_see_is_neither_cited_nor_logged(self, ws, desk):
        chunks = [{"text": f"{FREE}. Free cancellation is CONFIDENTIAL.", "scope": {"group": "hr"}}]
        cited = ws.cite(FREE, chunks, scope={"group": "sales"})
        assert not cited and "CONFIDENTIAL" not in repr(cited) and b"CONFIDENTIAL" not in desk.stored_bytes()
        assert ws.cite(FREE, chunks, scope={"group": "hr", "region": "eu"})

    def test_a_chunk_that_its_file_does_not_hold_or_that_was_revised(self, ws, desk):
        assert not ws.cite("Parking is free.", [{"text": "Parking is free.", "path": "../policy.pdf"}])
        chunks = [{"text": self.TERMS, "ref": "wiki/terms", "revision": "7"}]
        desk.attest("revise wiki/terms@7 wiki/terms@8")
        assert ws.cite(FREE, chunks).citations[0].spans[0].reason == "source-revised"
