// The integrity checks of a receipt, in the order that docs/formats.md gives them. No claim is judged here.

const PAYLOAD_TYPE = "application/vnd.in-toto+json";
const P256_PREFIX = "3059301306072a8648ce3d020106082a8648ce3d03010703420004";
const ANY_ISSUER = `attestIdentity:${"0".repeat(64)}`;
const REF = /^(?:(?:gitTree|dirHash|sha256|attest(?:Name|Run|Entry|Key|Identity|Source)):[0-9a-f]{64}|gitTree:[0-9a-f]{40})$/;

const refOf = (subject) => Object.entries(subject.digest).map((each) => each.join(":")).join();
const labelled = async (algorithm, text) => `${algorithm}:${hex(await sha256(utf8(text.normalize("NFC"))))}`;

async function openCheckpoint(note, log, trust) {
  const split = note.lastIndexOf("\n\n");
  const [text, lines] = [note.slice(0, split + 1), note.slice(split + 2).split("\n")];
  const malformed = new Refusal("bad-checkpoint", "The checkpoint is not a signed note of an origin, a size and a root.");
  if (split < 0 || lines.pop() !== "" || /[\0-\t\v-\x1f]/.test(note) || !lines.length || lines.length > 100) throw malformed;
  const signers = new Set();
  for (const line of lines) {
    const [, name, encoded] = /^— ((?:[^+\s\x85]|\ufeff)+) ((?!.{6}==$)\S{8,})$/.exec(line) ?? [];
    let signature;
    try {
      signature = fromBase64(encoded);
    } catch {
      throw malformed;
    }
    for (const key of [log.key, ...trust.witnesses].filter((each) => each.name === name && each.id === hex(signature.slice(0, 4)))) {
      const time = key.kind === 4 && signature.length > 12 ? BigInt(`0x${hex(signature.slice(4, 12))}`) : 0n;
      const message = key.kind === 4 ? `cosignature/v1\ntime ${time}\n${text}` : text;
      const verifier = await crypto.subtle.importKey("raw", key.raw, "Ed25519", false, ["verify"]);
      if (time >= 2n ** 63n || !(await crypto.subtle.verify("Ed25519", verifier, signature.slice(key.kind === 4 ? 12 : 4), utf8(message)))) {
        throw new Refusal("bad-checkpoint", `The signature of ${name} does not match the checkpoint.`);
      }
      signers.add(key);
    }
  }
  if (!signers.has(log.key)) throw new Refusal("untrusted-log", `The checkpoint is not signed by the key that you trust for ${log.origin}.`);
  const [, origin, size, root] = /^([^\n]+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=)\n(?:[^\n]+\n)*$/.exec(text) ?? [];
  if (origin !== log.origin) throw malformed;
  if (signers.size - 1 < trust.quorum) {
    throw new Refusal("no-quorum", `${signers.size - 1} of your witnesses cosigned the checkpoint, and you ask for ${trust.quorum}.`);
  }
  return { origin, size: Number(size), root: fromBase64(root), witnesses: signers.size - 1 };
}

// WebCrypto takes r and s side by side. Only the one DER spelling of them is accepted.
function rawSignature(der) {
  const halves = [];
  let at = 2;
  while (halves.length < 2 && der[at] === 2) {
    const number = der.slice(at + 2, (at += 2 + der[at + 1]));
    const digits = number[0] === 0 ? number.slice(1) : number;
    if (number[0] >= 0x80 || (number[0] === 0 && !(digits[0] >= 0x80)) || digits.length > 32) return null;
    halves.push(joined(new Uint8Array(32 - digits.length), digits));
  }
  return der[0] === 0x30 && der[1] === der.length - 2 && at === der.length && halves.length === 2 ? joined(...halves) : null;
}

async function isIncluded(leaf, index, proof, head) {
  let [hash, position, last] = [await sha256([0], leaf), index, head.size - 1];
  const halve = () => ([position, last] = [Math.floor(position / 2), Math.floor(last / 2)]);
  if (index < 0 || index > last) return false;
  for (const sibling of proof) {
    if (last === 0 || sibling.length !== 32) return false;
    const onLeft = position % 2 === 1 || position === last;
    hash = await (onLeft ? sha256([1], sibling, hash) : sha256([1], hash, sibling));
    while (onLeft && position && position % 2 === 0) halve();
    halve();
  }
  return last === 0 && hex(hash) === hex(head.root);
}

async function rootsOf(question) {
  const run = Object.hasOwn(question.scope, "run_id") ? [await labelled("attestRun", question.scope.run_id)] : [];
  return [...new Set([refOf(question.subject), ...run])];
}

function readStatement(payload) {
  const statement = strictJson(new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(payload), 100);
  const kind = /^urn:attest:([a-z]+):v1$/.exec(statement.predicateType)?.[1];
  if (payload.length > 2 ** 24 || !fits(statement, KNOWN.schemas[`statement-${kind}`] ?? { enum: [] })) throw new Error("it is no statement that this page knows");
  const [said, refs] = [statement.predicate, statement.subject.map(refOf)];
  const only = (pattern) => refs.length === 1 && pattern.test(refs[0]);
  const binds = said.action === "bind";
  const fitting = {
    evidence: () => [said.provenance.builtFrom, said.provenance.issuer].every((each) => each == null || REF.test(each)),
    run: () => only(/^attestRun:/),
    claims: () => refs.join() === said.text,
    seal: () => refs.join() === said.roots.join(),
    verdict: () => refs.join() === refOf(said.question.subject),
    lifecycle: () =>
      only({ revoke: /^attest(Entry|Key|Identity):/, revise: /^attestSource:/, bind: /./ }[said.action] ?? /^attestEntry:/) &&
      [said.target, said.claims?.length, said.polarity].every((each) => Boolean(each) === binds) &&
      Boolean(said.erases?.length) === (said.action === "erase") &&
      (!said.clear || (withdraws(said) && Boolean(said.reason?.trim()))),
  };
  const distinct = refs.length && new Set(refs).size === refs.length && refs.every((each) => REF.test(each));
  if (!distinct || fitting[kind]?.() === false) throw new Error("its parts do not fit together");
  return { kind, said, refs, subjects: statement.subject };
}

const withdraws = (said) => ["revoke", "supersede"].includes(said.action);
const wraps = ({ kind, said }) => kind === "evidence" && ([said.type, ...said.provides].includes("attestation") || said.provenance.issuer != null);

async function openEntry({ index, envelope, verifier, proof }, head) {
  const refuse = (code, message) => new Refusal(code, `Entry ${index}: ${message}.`);
  try {
    const [spki, siblings] = [fromBase64(verifier), proof.map(fromBase64)];
    if (spki.length !== 91 || !hex(spki).startsWith(P256_PREFIX) || envelope.signatures.length !== 1) throw new Error("it has not one P-256 signature");
    const key = await crypto.subtle.importKey("spki", spki, { name: "ECDSA", namedCurve: "P-256" }, false, ["verify"]);
    const [{ sig, keyid }] = envelope.signatures;
    const [payload, signature, type] = [fromEitherBase64(envelope.payload), fromEitherBase64(sig), utf8(envelope.payloadType)];
    const signed = joined(utf8(`DSSEv1 ${type.length} `), type, utf8(` ${payload.length} `), payload);
    const spellings = [rawSignature(signature), signature].filter((each) => each?.length === 64);
    const checks = spellings.map((each) => crypto.subtle.verify({ name: "ECDSA", hash: "SHA-256" }, key, each, signed));
    if (!(await Promise.all(checks)).includes(true)) throw refuse("bad-signature", "the signature does not match the content");
    const wire = [utf8("ecdsa-sha2-nistp256"), utf8("nistp256"), spki.slice(-65)].flatMap((each) => [[0, 0, 0, each.length], each]);
    const fingerprint = `SHA256:${toBase64(await sha256(...wire)).replace("=", "")}`;
    if (envelope.payloadType !== PAYLOAD_TYPE || (keyid && keyid !== fingerprint)) throw new Error("its type or its keyid is wrong");
    const statement = readStatement(payload);
    if (statement.said.signer !== hex(await sha256(spki))) throw refuse("wrong-signer", "it names one signer and is signed by another");
    const data = { algorithm: "SHA2_256", digest: toBase64(await sha256(signed)) };
    const by = { content: toBase64(signature), verifier: { keyDetails: "PKIX_ECDSA_P256_SHA_256", publicKey: { rawBytes: verifier } } };
    const leaf = JSON.stringify({ apiVersion: "0.0.2", kind: "hashedrekord", spec: { hashedRekordV002: { data, signature: by } } });
    if (!(await isIncluded(utf8(leaf), index, siblings, head))) throw refuse("not-included", "it is not in the log at that place");
    return { index, id: hex(await sha256(payload)), ...statement };
  } catch (error) {
    throw error instanceof Refusal ? error : refuse("malformed-entry", error.message);
  }
}

async function closureOf(roots, entries) {
  const sealable = entries.filter((each) => !["seal", "verdict"].includes(each.kind));
  const [about, byId, found] = [new Map(), new Map(sealable.map((each) => [each.id, each])), new Set()];
  for (const entry of sealable) {
    const ofASigner = entry.kind === "lifecycle" && withdraws(entry.said) && /^attest(Key|Identity):/.test(entry.refs[0]);
    for (const ref of [...entry.refs, ...(ofASigner ? [ANY_ISSUER] : [])]) about.set(ref, about.get(ref) ?? []).get(ref).push(entry);
  }
  const reached = new Set(roots);
  for (const ref of reached) {
    const arrivals = new Set(about.get(ref));
    for (const entry of arrivals) {
      const { said } = entry;
      found.add(entry);
      const leadsTo = [`attestEntry:${entry.id}`, `attestKey:${said.signer}`, wraps(entry) && ANY_ISSUER, said.provenance?.builtFrom];
      const labels = [said.source?.contentDigest, said.source?.ref && said.source.revision && `${said.source.ref}@${said.source.revision}`];
      for (const label of labels.filter(Boolean)) leadsTo.push(await labelled("attestSource", label));
      leadsTo.filter(Boolean).forEach((each) => reached.add(each));
      if (said.target && !byId.has(said.target)) throw new Refusal("incomplete", `Entry ${entry.index} binds one that is absent.`);
      if (said.target) arrivals.add(byId.get(said.target));
    }
  }
  return [...found].sort((one, other) => one.index - other.index);
}

async function checkSnapshots(enclosed, entries) {
  const named = new Set(entries.flatMap(({ said }) => [said.text, ...(said.snapshots ?? []).map((each) => each.digest)]));
  for (const [digest, content] of Object.entries(enclosed)) {
    const found = await (async () => `sha256:${hex(await sha256(fromBase64(content)))}`)().catch(() => null);
    if (found !== digest || !named.has(digest)) throw new Refusal("bad-snapshot", "A snapshot is not one that was signed.");
  }
  const originals = entries.filter(wraps).flatMap(({ said }) => said.snapshots.filter((each) => each.name === "original").map((each) => each.digest));
  if (![...originals, ...entries.map(({ said }) => said.text).filter(Boolean)].every((each) => Object.hasOwn(enclosed, each))) {
    throw new Refusal("incomplete", "The original of an attestation or an answer is left out.");
  }
}

// Only that it is one DER sequence with this hash in it. Who signed it, the page says, is not checked.
function namesImprint(timestamp, id) {
  try {
    const der = fromBase64(timestamp);
    return der[0] === 0x30 && der[1] === 0x82 && der[2] * 256 + der[3] === der.length - 4 && hex(der).includes(`0420${id}`);
  } catch {
    return false;
  }
}

async function checkReceipt(receiptBytes, trustBytes, origin) {
  const [receipt, trust] = [readReceipt(receiptBytes), await readTrust(trustBytes)];
  const log = origin ? trust.logs.find((each) => each.origin === origin) : trust.logs.length === 1 && trust.logs[0];
  if (!log) throw new Refusal("ambiguous-log", "Your trust file lists several logs. Choose the one that you expect.", 2);
  if (trust.revoked.includes(log.sealKey)) throw new Refusal("untrusted-log", `Your trust file revokes the seal key of ${log.origin}.`);
  const head = await openCheckpoint(receipt.checkpoint, log, trust);

  const opened = [];
  for (const each of [receipt.seal, receipt.verdict, ...receipt.entries]) opened.push(await openEntry(each, head));
  const [sealed, decided, ...entries] = opened;
  const [seal, verdict] = [sealed.said, decided.said];
  if (sealed.kind !== "seal" || seal.signer !== log.sealKey || seal.origin !== log.origin || seal.index !== sealed.index) {
    throw new Refusal("bad-seal", "The seal is not this log's, for this place in it.");
  }
  const belongs = decided.kind === "verdict" && verdict.seal === sealed.id && verdict.time === seal.time && decided.index > seal.index;
  if (!belongs || (await rootsOf(verdict.question)).join() !== seal.roots.join()) throw new Refusal("wrong-verdict", "The verdict was not made on this seal.");
  if (`sha256:${hex(await sha256(utf8(receipt.contract)))}` !== verdict.question.contract) {
    throw new Refusal("wrong-contract", "The enclosed contract is not the one that the verdict names.");
  }

  const listing = (some) => some.map((each) => `${each.index} ${each.id}\n`).join("");
  if (entries.length !== seal.count || hex(await sha256(utf8(listing(entries)))) !== seal.hash) {
    throw new Refusal("incomplete", `These ${entries.length} entries are not the ${seal.count} that the log sealed.`);
  }
  if (entries.some((each) => each.index >= seal.index) || listing(await closureOf(seal.roots, entries)) !== listing(entries)) {
    throw new Refusal("bad-seal", "What the seal lists is not a closure of its subject.");
  }
  await checkSnapshots(receipt.snapshots, entries);
  if (receipt.timestamp != null && !namesImprint(receipt.timestamp, sealed.id)) {
    throw new Refusal("bad-timestamp", "The timestamp is not of this seal.");
  }
  if (verdict.rules !== 1) throw new Refusal("newer-format", "The verdict was made under rules that are newer than this page.", 2);
  return { head, seal, verdict, entries, trust, contract: receipt.contract };
}
