"""Finds values that do not follow their name and a sign: in XML, in name/value pairs, in blocks and in cookies."""

from collections.abc import Iterator

from attest.collect.redact.values import SecretSpan, compiled, line_before, value_at, whole_value

# What makes a name the label of a pair: `name: `, `key="`, `<name>`, `ParameterKey=` or `--name `.
_LABELS = r"""(?i)(?:(?:name|key|id)["']?\s*[:=]\s*["']?|<(?:\w*[-:])?(?:name|key)>\s*|--name[ =]["']?)[\w/:.-]*$"""
# From a label to its value, over at most one other field.
_TO_VALUE = (
    r"""(?i)["']?[\s,+-]{0,200}+"""
    r"""(?:["']?(?:type|description)["']?\s?[:= ]\s?(?:"[^"\n]{0,200}+"|\w{1,40}+)[\s,+-]{0,200}+)?"""
    r"""["']?(?:parameter)?value["']?(?:[ \t]{0,40}+[:=][ \t]{0,40}+| )"""
)
_TO_VALUE_ELEMENT = r"\s{0,200}+</[\w:-]{1,40}+>\s{0,200}+<(?:[\w]{1,20}[-:])?(?:value|string)>"
# A pair whose value comes first, as in JSON with sorted keys.
_VALUE_FIRST = (
    r"""(?i)(?:- |[{<\s])["']?value["']?\s?[:=]\s?(?=(?:"[^"\n]*"|'[^'\n]*'|\S+),?\s+["']?(?:name|key)\W+$)"""
)
_END_OF_TAG = r"""["']?(?:\s[^<>]{0,200}+)?(?<!/)>(?:\s{0,200}+<value>)?"""
_ELEMENT_TEXT = r"\s{0,200}+(?:<!\[CDATA\[(?P<data>[^\n\]]{1,4096}+)\]\]>|(?P<text>[^<\n]{1,4096}+))\s{0,200}+</"
# A call that sets or reads a setting, such as `define('DB_PASSWORD', 'x')`.
_SETTER = r"""(?i)(?:define|set\w*|put\w*|\w*env\w*|get\w*|add\w*|fetch|header|fill|type)\(\s*["']#?$"""
# A call that is given nothing but the secret.
_SETS_A_SECRET = r"(?i)(?:[\w.]*\.)?(?:(?:set|with)\w+|password)"
_COOKIE = r"(?:; ?)?(?P<name>[\w.%-]{1,200}+)=(?P<quote>\"?)(?P<value>[\w.%+/=:~!*@#^-]{0,4096}+)(?P=quote)"
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
_DATA_OF_A_SECRET = r"(?m)^[+-]?([ ]{0,40})(?:data|stringData):[ \t]*\r?\n((?:[+-]?\1[ ]+[^\n]*+\n?)++)"
_LOOK_BACK = 300


def labelled_value(text: str, name: SecretSpan) -> SecretSpan | None:
    """Returns the value of an XML element, a name/value pair or a call that has this name."""
    before = line_before(text, name.start)[-80:]
    if before.endswith(("<", ":")) and compiled(r"<(?:\w+:)?$").search(before):
        return _element_text(text, name.end)
    if text.startswith(("'", '"'), name.end) and compiled(_SETTER).search(before):
        comma = compiled(r"""["'], ?(?=["'])""").match(text, name.end)
        return value_at(text, comma.end()) if comma else None
    if text.startswith(('("', "('"), name.end) and compiled(_SETS_A_SECRET).fullmatch(text, name.start, name.end):
        return value_at(text, name.end + 1)
    if not compiled(_LABELS).search(before):
        return None
    if field := compiled(_TO_VALUE).match(text, name.end):
        return value_at(text, field.end())
    if element := compiled(_TO_VALUE_ELEMENT).match(text, name.end):
        return _element_text(text, element.end() - 1)
    earlier = compiled(_VALUE_FIRST).search(text, max(0, name.start - _LOOK_BACK), name.start)
    return value_at(text, earlier.end()) if earlier else _element_text(text, name.end)


def values_below(text: str, name: SecretSpan, position: int) -> list[SecretSpan | None]:
    """Returns the lines of a YAML block or list that starts at `position`, or the strings of a JSON list there."""
    if text.startswith("[", position):
        members = compiled(r"""\[(?:\s{0,80}+(?:"[^"\n]{0,4096}+"|'[^'\n]{0,4096}+'),?){1,50}+""").match(text, position)
        strings = compiled(r""""[^"]*"|'[^']*'""").finditer(text, *members.span()) if members else ()
        return [whole_value(text, string.start() + 1, string.end() - 1) for string in strings]
    opening = compiled(r"([|>][+-]?)?[ \t]{0,80}+(?=\r?\n)").match(text, position)
    if opening is None:
        return []
    indent = len(line_before(text, name.start))
    # Only lines of one word: more would be a command or a sentence, and a colon starts a mapping.
    one_word = compiled(r"\r?\n( {1,200}+)(?:- )?([^\s]{1,4096}+)(?<![:{\[])(?=\r?\n|$)")
    values: list[SecretSpan | None] = []
    position = opening.end()
    while (line := one_word.match(text, position)) and len(line[1]) > indent:
        values.append(value_at(text, line.start(2)))
        position = line.end()
    return values


def cookies_at(text: str, position: int) -> list[SecretSpan]:
    """Returns the value of each cookie in `a=1; b=2`, which may be in quotes."""
    position += text.startswith(('"', "'"), position)
    values = []
    while cookie := compiled(_COOKIE).match(text, position):
        if cookie["value"].strip("=") and cookie["name"].lower() not in _COOKIE_ATTRIBUTES:
            values.append(SecretSpan(*cookie.span("value")))
        position = cookie.end()
    return values


def find_kubernetes_data(text: str, lowered: str) -> Iterator[SecretSpan]:
    """Yields every value in the data of a Kubernetes Secret in YAML, whatever its name."""
    if "kind: secret" not in lowered:
        return
    start = 0
    for document in text.split("\n---"):
        end = start + len(document)
        if compiled(r"kind: Secret\b").search(document):
            for data in compiled(_DATA_OF_A_SECRET).finditer(text, start, end):
                fields = compiled(r"(?m)^[ +-]++[\w.-]++: ").finditer(text, *data.span(2))
                yield from filter(None, (value_at(text, field.end()) for field in fields))
        start = end + len("\n---")


def _element_text(text: str, position: int) -> SecretSpan | None:
    """Returns the text of the element whose start tag goes on at `position`, or else its attribute `value`."""
    tag = compiled(_END_OF_TAG).match(text, position)
    content = compiled(_ELEMENT_TEXT).match(text, tag.end()) if tag else None
    if content is None:
        attribute = compiled(r"""["']?\s[^<>]{0,200}?(?<=\s)value=|["']?\svalue=""").match(text, position)
        return value_at(text, attribute.end()) if attribute else None
    group = "data" if content["data"] else "text"
    start = content.start(group)
    value = content[group].rstrip()
    return whole_value(text, start, start + len(value))
