"""Which passage of the retrieved chunks a sentence rests on, as far as words alone can tell: which is only where
the two are the same sentence. Anything less is for a judge."""

import re
from collections.abc import Sequence

from msgspec import Struct

from attest.model.language import quantities, sentences
from attest.model.language.sentences import CJK, NEGATION

_NEAREST = 5


class Wording(Struct, frozen=True):
    """`frame` is `tokens` without its denials and the values of its numbers."""

    tokens: tuple[object, ...]
    frame: tuple[object, ...]


class Match(Struct, frozen=True):
    """`share` is that of the sentence's words which the passage has."""

    chunk: int
    passage: str
    share: float
    restates: bool
    contradicts: bool


class Passages:
    def __init__(self, chunks: Sequence[str]) -> None:
        texts = [(n, text[slice(*at)]) for n, text in enumerate(chunks) for at in sentences.split(text)]
        self._passages = [(n, text, wording(text)) for n, text in texts]

    def matches(self, sentence: str) -> list[Match]:
        """The best first."""
        wanted, found = wording(sentence), []
        words = {each for each in wanted.frame if isinstance(each, str)}
        for chunk, passage, given in self._passages if words else ():
            if share := len(words.intersection(given.frame)) / len(words):
                same = given.tokens == wanted.tokens
                found.append(Match(chunk, passage, share, same, not same and given.frame == wanted.frame))
        found.sort(key=lambda each: (not each.restates, not each.contradicts, -each.share, len(each.passage)))
        return [each for n, each in enumerate(found) if each.restates or each.contradicts or n < _NEAREST]


def wording(text: str) -> Wording:
    rest = quantities.plain(sentences.without_marks(text)).replace("\u2019", "'").replace("cannot", "can not")
    rest = re.sub(r"[`\[\]\"\u201c\u201d|]|[.!。]+\s*$", " ", rest)
    found = sorted(quantities.quantities(rest), key=lambda each: -len(each.text))
    for number, each in enumerate(found):
        rest = rest.replace(each.text, f" {chr(0xF0000 + number)} ", 1)
    tokens: list[object] = []
    frame: list[object] = []
    for token in re.findall(rf"{NEGATION}|[{CJK}]|[^\W{CJK}]+?(?=n't)|[^\W{CJK}]+|[^\s,;]", rest):
        if 0 <= (number := ord(token[0]) - 0xF0000) < len(found):
            tokens.append((found[number].value, found[number].unit))
            frame.append((found[number].unit,))
        elif re.fullmatch(f"n't|{NEGATION}", token):
            tokens.append("not" if token == "n't" else token)
        else:
            tokens.append(token)
            frame.append(token)
    return Wording(tuple(tokens), tuple(frame))
