// Everything from the files goes into the page as text, never as markup.

const byId = (name) => document.getElementById(name);
const visible = (text) => String(text).replace(/(?![\n ])[\p{C}\p{Z}]/gu, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.flat().filter(Boolean).map((each) => (each instanceof Node ? each : visible(each))));
  return element;
}

const answer = (tone, title, word, text) => make("section", `answer ${tone}`, make("h2", "", title), make("strong", "", word), text);
const badge = (name) => make("span", `badge ${KNOWN.looks[name][0]}`, KNOWN.looks[name].slice(1).join(" "));
const pairs = (rows) => make("dl", "", rows.flatMap(([label, text]) => [make("dt", "", label), make("dd", "", text)]));

async function shownResult({ head, seal, verdict, entries, trust, contract }) {
  const ownerOf = (key) => trust.principals.find((each) => each.keys.includes(key));
  const revoked = (key) => trust.revoked.includes(key) || entries.some((e) => withdraws(e.said) && e.refs[0] === `attestKey:${key}`);
  const nameOf = (key) => (ownerOf(key)?.name ?? "a key that you do not know") + (revoked(key) ? " (revoked)" : "");
  const { question } = verdict;
  const file = byId("artifact").files[0];
  const counted = new Set(verdict.claims.flatMap((claim) => claim.evidence).filter((e) => e.state === "admitted" && e.polarity === "supports").map((e) => e.id));
  const doubts = [
    !(ownerOf(verdict.signer)?.may?.includes("verify") && !revoked(verdict.signer)) && "Your trust file does not let its issuer give verdicts.",
    entries.some((e) => counted.has(e.id) && !wraps(e) && (!ownerOf(e.said.signer) || revoked(e.said.signer))) && "It rests on a key that you do not trust, or have revoked.",
    file && `sha256:${hex(await sha256(new Uint8Array(await file.arrayBuffer())))}` !== refOf(question.subject) && `It is not about ${file.name}.`,
  ].filter(Boolean);
  const [tone, sign, word] = KNOWN.looks[verdict.status];
  const said = `${nameOf(verdict.signer)} says “${word}”. This page did not recompute that.`;
  const bad = entries.filter(({ said }) => said.polarity === "refutes" || ["failed", "blocked"].includes(said.state));
  const what = ({ kind, said }) => [said.type ?? said.action ?? kind, said.state, said.reason, ...[said.facts?.problems ?? []].flat()].filter((e) => typeof e === "string").join(": ");
  return [
    make("div", "pair",
      answer("calm", "Integrity, checked here", "✓ Intact", "The checkpoint, every signature and every proof hold, and no sealed entry is left out."),
      doubts.length ? answer("bad", "The issuer's verdict", "! Do not rely on it", `${doubts.join(" ")} ${said}`) : answer(tone, "The issuer's verdict", `${sign} ${word}`, said)),
    make("h2", "", "Is this what you asked about?"),
    make("div", "card", pairs([
      ["Subject", question.subject.name], ["Digest", refOf(question.subject) + (file && !doubts.length ? `, which is that of ${file.name}` : "")],
      ["Gate", question.gate ?? "none"], ...Object.entries(question.scope), ["Sealed", `${seal.time}, by ${head.origin}`], ["Witnesses", String(head.witnesses)],
    ]), make("details", "", make("summary", "", "The contract that the issuer judged by"), Object.assign(make("pre", "", contract), { tabIndex: 0 }))),
    make("h2", "", "Claims, as the issuer judged them"),
    ...verdict.claims.slice(0, 500).map((claim) => make("section", "card", make("header", "", badge(claim.status), make("h3", "", claim.id)))),
    make("h2", "", `Bad news in the receipt: ${bad.length} of ${entries.length} entries`),
    ...bad.slice(0, 200).map((each) => make("p", "warning plain", `Entry ${each.index}, by ${nameOf(each.said.signer)}: ${what(each).slice(0, 400)}`)),
    make("h2", "", "What this page does not check"),
    make("div", "card", make("ul", "", [
      "that the evidence meets the contract: “attest receipt verify” recomputes that, for your own question",
      "anything logged after the seal, or never logged",
      "that the operator sealed honestly, which an audit of the log shows",
      "timestamps, countersignatures, and who issued any attestation",
    ].map((each) => make("li", "", each)))),
  ];
}

let turn = 0;

async function refresh() {
  const own = ++turn;
  byId("result").replaceChildren();
  let shown = [];
  try {
    const [receipt, trust] = await Promise.all(["receipt", "trust"].map(async (name) => byId(name).files[0] && new Uint8Array(await byId(name).files[0].arrayBuffer())));
    if (!receipt || !trust) return;
    if (!crypto.subtle) throw new Error("open this page from a file, or over HTTPS");
    const origins = (await readTrust(trust)).logs.map((each) => each.origin);
    const chosen = origins.includes(byId("origin").value) ? byId("origin").value : "";
    byId("logs").hidden = origins.length < 2;
    byId("origin").replaceChildren(...["", ...origins].map((each) => new Option(each, each, false, each === chosen)));
    shown = await shownResult(await checkReceipt(receipt, trust, chosen));
  } catch (error) {
    const text = error instanceof Refusal ? `${error.message} (${error.code})` : `This browser cannot make the checks: ${error.message}`;
    const first = error.exit === 6 ? answer("bad", "Integrity, checked here", "! Broken", text) : answer("doubt", "Integrity", "? Not checked", text);
    shown = [make("div", "pair", first, answer("plain", "The issuer's verdict", "Not shown", "Nothing in this receipt can be relied on."))];
  }
  if (own === turn) byId("result").replaceChildren(...shown);
}

document.addEventListener("change", refresh);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", async (event) => {
  if (event.target.id === "artifact") return;
  event.preventDefault();
  for (const file of [...event.dataTransfer.files]) {
    const held = new DataTransfer();
    held.items.add(file);
    byId((await file.text()).replaceAll("\0", "").includes("vnd.attest.receipt") ? "receipt" : "trust").files = held.files;
  }
  refresh();
});
