// Reads bytes, base64, JSON and receipts as strictly as the Python verifier does.
// KNOWN, which html.py writes above this file, holds attest's own JSON Schemas.

// The exit codes that `attest receipt verify` would give.
const EXIT_UNREADABLE = 2;
const EXIT_BROKEN = 6;

// Why a receipt is not accepted. `code` is the Python verifier's code for the same fault.
class Refusal extends Error {
  constructor(code, message, exit = EXIT_BROKEN) {
    super(message);
    this.code = code;
    this.exit = exit;
  }
}

// Bytes and text

function utf8(text) {
  return new TextEncoder().encode(text);
}

function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Joins arrays of bytes into one.
function concat(...parts) {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

// Hashes the parts as if they were joined.
async function sha256(...parts) {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", concat(...parts)));
}

async function sha256Hex(...parts) {
  return hex(await sha256(...parts));
}

// Returns the ref by which statements name some content: `sha256:HEX`.
async function contentRef(bytes) {
  return `sha256:${await sha256Hex(bytes)}`;
}

function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

// Decodes padded standard base64, and throws for any other spelling.
function fromBase64(text) {
  const binary = atob(text);
  if (btoa(binary) !== text) throw new Error("not canonical base64");
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

// Decodes standard or URL-safe base64, padded or not. DSSE lets writers choose.
function fromEitherBase64(text) {
  const standard = text.replaceAll("-", "+").replaceAll("_", "/");
  const missingPadding = (4 - (text.length % 4)) % 4;
  return fromBase64(standard + "=".repeat(missingPadding));
}

// Decodes a file in UTF-8 or UTF-16, with any line endings. Throws if it is neither.
function decodeText(bytes) {
  const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  return text.replace(/\r\n?/g, "\n");
}

// UTF-16 shows in a byte order mark, or in the zero half of a first character that is ASCII.
function encodingOf([first, second]) {
  if ((first === 0xff && second === 0xfe) || (first > 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second > 0)) return "utf-16be";
  return "utf-8";
}

// Strict JSON

// Parses JSON, and throws for a duplicate key, a lone surrogate, or nesting beyond `maxDepth`.
// JSON.parse keeps the last of two equal keys, and another reader might keep the first.
function parseStrictJson(text, maxDepth = Infinity) {
  const value = JSON.parse(text);
  // The text is valid JSON from here on, so a scan need only know strings, brackets and colons.
  const keysAtEachDepth = [];
  let lastString = null;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') {
      const end = closingQuote(text, index);
      lastString = text.slice(index, end + 1);
      index = end;
      if (lastString.includes("\\u") && !JSON.parse(lastString).isWellFormed()) {
        throw new Error("it holds half a character");
      }
    } else if (char === "{" || char === "[") {
      keysAtEachDepth.push(new Set());
      if (keysAtEachDepth.length > maxDepth) throw new Error(`it is nested over ${maxDepth} levels deep`);
    } else if (char === "}" || char === "]") {
      keysAtEachDepth.pop();
    } else if (char === ":") {
      const keys = keysAtEachDepth.at(-1);
      const key = JSON.parse(lastString);
      if (keys.has(key)) throw new Error(`the key ${lastString} appears twice in one object`);
      keys.add(key);
    }
  }
  return value;
}

// Returns the index of the quote that ends the string which starts at `openingQuote`.
function closingQuote(text, openingQuote) {
  let index = openingQuote + 1;
  while (text[index] !== '"') {
    index += text[index] === "\\" ? 2 : 1;
  }
  return index;
}

// JSON Schema, as far as attest's own schemas use it.
// A bound that a schema lacks is undefined, and any comparison with that is false.

const DATE_TIME = /^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:?\d\d)$/;

// Returns true if `value` is valid under `schema`. `root` is the schema that holds the definitions.
function fitsSchema(value, schema, root = schema) {
  if (schema.$ref) {
    const definition = root.$defs[schema.$ref.split("/").pop()];
    if (!fitsSchema(value, definition, root)) return false;
  }
  if (schema.anyOf && !schema.anyOf.some((option) => fitsSchema(value, option, root))) return false;
  if ("const" in schema && value !== schema.const) return false;
  if (schema.enum && !schema.enum.includes(value)) return false;
  if (schema.type && !hasJsonType(value, schema.type)) return false;
  switch (jsonTypeOf(value)) {
    case "number":
      return !isOutside(value, schema.minimum, schema.maximum);
    case "string":
      return stringFits(value, schema);
    case "array":
      return arrayFits(value, schema, root);
    case "object":
      return objectFits(value, schema, root);
    default:
      return true;
  }
}

function jsonTypeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value;
}

function hasJsonType(value, type) {
  return type === "integer" ? Number.isInteger(value) : jsonTypeOf(value) === type;
}

function isOutside(number, minimum, maximum) {
  return number < minimum || number > maximum;
}

function stringFits(text, schema) {
  if (schema.format === "date-time" && !DATE_TIME.test(text)) return false;
  if (isOutside(text.length, schema.minLength, schema.maxLength)) return false;
  return new RegExp(schema.pattern ?? "").test(text);
}

function arrayFits(items, schema, root) {
  for (const [index, item] of items.entries()) {
    const itemSchema = schema.prefixItems?.[index] ?? schema.items ?? {};
    if (!fitsSchema(item, itemSchema, root)) return false;
  }
  return !isOutside(items.length, schema.minItems, schema.maxItems);
}

function objectFits(object, schema, root) {
  const properties = schema.properties ?? {};
  for (const [key, value] of Object.entries(object)) {
    const valueSchema = Object.hasOwn(properties, key) ? properties[key] : (schema.additionalProperties ?? {});
    if (valueSchema === false || !fitsSchema(value, valueSchema, root)) return false;
  }
  return (schema.required ?? []).every((key) => Object.hasOwn(object, key));
}

// Receipts

// Parses a receipt's file, and checks only its shape. Throws `bad-receipt` or `newer-format`.
function readReceipt(bytes) {
  let receipt;
  try {
    const text = decodeText(bytes);
    receipt = parseStrictJson(text);
    // Once parsed, 7.0 and 7e0 look like 7. The Python verifier refuses them.
    if (/"index"\s*:\s*-?\d+[.eE]/.test(text)) throw new Error("an index is not a whole number");
  } catch (error) {
    throw new Refusal("bad-receipt", `The receipt cannot be read: ${error.message}`, EXIT_UNREADABLE);
  }
  if (fitsSchema(receipt, KNOWN.schemas["receipt.v1"])) return receipt;
  if (/^application\/vnd\.attest\.receipt\.(?!v1\+json$)/.test(receipt?.mediaType)) {
    throw new Refusal("newer-format", "The receipt is newer than this page.", EXIT_UNREADABLE);
  }
  throw new Refusal("bad-receipt", "This is not a receipt.", EXIT_UNREADABLE);
}
