// Reading receipts and trust files as strictly as the Python verifier does.

// `exit` is what `attest receipt verify` would give: 2 for what cannot be read, 6 for what does not hold.
class Refusal extends Error {
  constructor(code, message, exit = 6) {
    super(message);
    Object.assign(this, { code, exit });
  }
}

const utf8 = (text) => new TextEncoder().encode(text);
const hex = (bytes) => Array.from(bytes, (each) => each.toString(16).padStart(2, "0")).join("");
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function joined(...parts) {
  const whole = new Uint8Array(parts.reduce((sum, each) => sum + each.length, 0));
  parts.reduce((at, each) => (whole.set(each, at), at + each.length), 0);
  return whole;
}

const sha256 = async (...parts) => new Uint8Array(await crypto.subtle.digest("SHA-256", joined(...parts)));
const toBase64 = (bytes) => btoa(Array.from(bytes, (each) => String.fromCharCode(each)).join(""));

function fromBase64(text) {
  const binary = atob(text);
  if (btoa(binary) !== text) throw new Error("not canonical base64");
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

const fromEitherBase64 = (text) =>
  fromBase64(text.replaceAll("-", "+").replaceAll("_", "/") + "=".repeat((4 - (text.length % 4)) % 4));

function textOf(bytes) {
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || (first > 0 && second === 0);
  const big = (first === 0xfe && second === 0xff) || (first === 0 && second > 0);
  return new TextDecoder(little ? "utf-16le" : big ? "utf-16be" : "utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
}

// JSON.parse keeps the last of two equal keys, and another reader might keep the first.
function strictJson(text, levels = Infinity) {
  const value = JSON.parse(text);
  const open = [];
  for (let at = 0, last = null; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      const start = at;
      for (at++; text[at] !== '"'; at++) at += text[at] === "\\";
      last = text.slice(start, at + 1);
      if (last.includes("\\u") && !JSON.parse(last).isWellFormed()) throw new Error("it holds half a character");
    } else if (char === "{" || char === "[") {
      if (open.push(new Set()) > levels) throw new Error(`it is nested over ${levels} levels deep`);
    } else if (char === "}" || char === "]") open.pop();
    else if (char === ":") {
      const key = JSON.parse(last);
      if (open.at(-1).has(key)) throw new Error(`the key ${last} appears twice in one object`);
      open.at(-1).add(key);
    }
  }
  return value;
}

// As much of JSON Schema as attest's own schemas use.
function fits(value, schema, root = schema) {
  const inner = (each, part) => fits(each, part, root);
  if (schema.$ref && !inner(value, root.$defs[schema.$ref.split("/").pop()])) return false;
  if (schema.anyOf && !schema.anyOf.some((each) => inner(value, each))) return false;
  if (("const" in schema && value !== schema.const) || (schema.enum && !schema.enum.includes(value))) return false;
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  if (schema.type && !(schema.type === "integer" ? Number.isInteger(value) : schema.type === kind)) return false;
  if (kind === "number") return !(value < schema.minimum || value > schema.maximum);
  if (kind === "string") {
    if (schema.format === "date-time" && !/^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:?\d\d)$/.test(value)) return false;
    return !(value.length < schema.minLength || value.length > schema.maxLength) && new RegExp(schema.pattern ?? "").test(value);
  }
  if (kind === "array") {
    const fitting = value.every((each, n) => inner(each, schema.prefixItems?.[n] ?? schema.items ?? {}));
    return fitting && !(value.length < schema.minItems || value.length > schema.maxItems);
  }
  if (kind !== "object") return schema !== false;
  const partOf = (key) => (Object.hasOwn(schema.properties ?? {}, key) ? schema.properties[key] : (schema.additionalProperties ?? {}));
  const known = Object.entries(value).every(([key, each]) => partOf(key) !== false && inner(each, partOf(key)));
  return known && (schema.required ?? []).every((key) => Object.hasOwn(value, key));
}

// The YAML that `attest trust export` writes, and little else. What is not understood is refused, never passed over.
function plainYaml(text) {
  const lines = text.split("\n").filter((each) => !/^\s*(#|$)|^---\s*$/.test(each));
  const indentOf = (line) => line.search(/[^ ]/);
  const scalar = (source) => {
    const found = /^(?:'((?:[^']|'')*)'|("(?:[^"\\]|\\.)*")|\[([^[\]{}'"]*)\]|([^\s'"[{&*!|>%@`].*?))\s*(?:\s#.*)?$/.exec(source);
    if (!found || found[4]?.includes(": ")) throw new Error(`cannot read "${source.slice(0, 60)}"`);
    if (found[3] !== undefined) return found[3].split(",").map((each) => each.trim()).filter(Boolean);
    return found[1]?.replaceAll("''", "'") ?? (found[2] ? JSON.parse(found[2]) : found[4]);
  };
  const block = (indent) => {
    const isList = lines[0].startsWith("- ", indent);
    const made = isList ? [] : Object.create(null);
    while (lines.length && indentOf(lines[0]) === indent && lines[0].startsWith("- ", indent) === isList) {
      if (isList) {
        lines[0] = " ".repeat(indent + 1) + lines[0].slice(indent + 1);
        made.push(/^ *[\w-]+:( |$)/.test(lines[0]) ? block(indentOf(lines[0])) : scalar(lines.shift().trim()));
        continue;
      }
      const [, key, rest] = /^ *([\w-]+):(?: +(?:#.*|(.*)))?$/.exec(lines.shift()) ?? [];
      if (!key || key in made) throw new Error("a line is not one new key");
      const nested = lines.length && (indentOf(lines[0]) > indent || lines[0].startsWith(" ".repeat(indent) + "- "));
      made[key] = rest ? scalar(rest) : nested ? block(indentOf(lines[0])) : null;
    }
    return made;
  };
  const document = block(indentOf(lines[0]));
  if (lines.length) throw new Error(`cannot read "${lines[0].trim().slice(0, 60)}"`);
  return document;
}

const keyBytes = (text) => fromBase64(text.replace(/-----[A-Z ]+-----|\s/g, ""));
const keyId = async (text) => hex(await sha256(keyBytes(text)));

async function noteKey(vkey, kind) {
  const [, name, id, encoded] = /^([^+\s]+)\+([0-9a-f]{8})\+(.+)$/.exec(vkey);
  const material = fromBase64(encoded);
  const ownId = hex(await sha256(utf8(`${name}\n`), material)).slice(0, 8);
  if (material.length !== 33 || material[0] !== kind || ownId !== id) throw new Error(`${name} has a damaged key`);
  return { name, id, kind, raw: material.slice(1) };
}

async function readTrust(bytes) {
  const known = "version logs principals revoked witnesses quorum timestamp_authorities snapshot_recipients sigstore_roots";
  try {
    const text = textOf(bytes);
    if (/[\x85\u2028\u2029]/.test(text)) throw new Error("it has a line break that editors do not show");
    const file = text.trimStart().startsWith("{") ? strictJson(text) : plainYaml(text);
    const unknown = Object.keys(file).find((key) => !known.split(" ").includes(key));
    if (unknown || String(file.version ?? 1) !== "1") throw new Error(`"${unknown ?? "version"}" is not understood`);
    const each = (list, read) => Promise.all((list ?? []).map(read));
    const logs = await each(file.logs, async (log) => {
      const key = await noteKey(log.checkpoint_key, 1);
      if (key.name !== log.origin) throw new Error(`that is no key of ${log.origin}`);
      return { origin: log.origin, key, sealKey: await keyId(log.seal_key) };
    });
    const witnesses = await each(file.witnesses, (one) => noteKey(one.key ?? one, 4));
    const quorum = Number(file.quorum ?? witnesses.length);
    if (!logs.length) throw new Error("it lists no log");
    if (new Set(witnesses.map((one) => hex(one.raw))).size < witnesses.length) throw new Error("two witnesses share one key");
    if (!(Number.isInteger(quorum) && quorum >= 0 && quorum <= witnesses.length)) throw new Error("its quorum cannot be met");
    const principals = await each(file.principals, async (one) => ({ ...one, keys: await each(one.keys, keyId) }));
    const revoked = await each(file.revoked, (one) => (/^[0-9a-f]{64}$/i.test(one) ? one.toLowerCase() : keyId(one)));
    return { logs, witnesses, quorum, principals, revoked };
  } catch (error) {
    throw new Refusal("bad-trust", `The trust file cannot be read: ${error.message}. Use it as \`attest trust export\` wrote it.`, 2);
  }
}

function readReceipt(bytes) {
  let receipt;
  try {
    const text = textOf(bytes);
    receipt = strictJson(text);
    if (/"index"\s*:\s*-?\d+[.eE]/.test(text)) throw new Error("an index is not a whole number");
  } catch (error) {
    throw new Refusal("bad-receipt", `The receipt cannot be read: ${error.message}`, 2);
  }
  if (fits(receipt, KNOWN.schemas.receipt)) return receipt;
  const newer = /^application\/vnd\.attest\.receipt\.(?!v1\+json$)/.test(receipt?.mediaType);
  throw new Refusal(newer ? "newer-format" : "bad-receipt", newer ? "The receipt is newer than this page." : "This is not a receipt.", 2);
}
