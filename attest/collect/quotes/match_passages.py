"""Finds the passages of retrieved chunks that a sentence may rest on.

Words alone can settle it only where the two are the same sentence, or the same but for a number or a denial. Any other
passage is merely ranked, for a judge to decide.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from attest.model.language import quantities, sentences
from attest.model.language.sentences import CJK, NEGATION

_MAX_NEAR_MATCHES = 5
# While a sentence is cut into tokens, a private-use character from here on stands for each of its quantities.
_FIRST_PLACEHOLDER = 0xF0000
_IGNORED_PUNCTUATION = r"[`\[\]\"\u201c\u201d|]|[.!。]+\s*$"
# A denial, a Chinese character, the word before an n't, any other word, or a sign other than a comma or semicolon.
_TOKEN = rf"{NEGATION}|[{CJK}]|[^\W{CJK}]+?(?=n't)|[^\W{CJK}]+|[^\s,;]"


class Wording(Struct, frozen=True):
    """A sentence as tokens to compare: its words and signs, and a (value, unit) for each quantity.

    `frame` is `tokens` without its denials and the values of its quantities.
    """

    tokens: tuple[object, ...]
    frame: tuple[object, ...]


class PassageMatch(Struct, frozen=True):
    """A passage that has words in common with a sentence. `chunk` is the index of the chunk that it is in.

    `share` is the fraction of the sentence's words that it has. It `restates` the sentence if it has the same tokens,
    and `contradicts` it if it has only the same frame.
    """

    chunk: int
    passage: str
    share: float
    restates: bool
    contradicts: bool


class _ChunkSentence(Struct, frozen=True):
    chunk: int
    text: str
    wording: Wording


class Passages:
    """The sentences of some chunks, ready to be compared with those of an answer."""

    def __init__(self, chunks: Sequence[str]) -> None:
        self._passages = []
        for index, chunk in enumerate(chunks):
            for start, end in sentences.split(chunk):
                text = chunk[start:end]
                self._passages.append(_ChunkSentence(index, text, wording(text)))

    def matches(self, sentence: str) -> list[PassageMatch]:
        """Returns the best few matches for a sentence, best first, and always all that restate or contradict it."""
        wanted = wording(sentence)
        words = {token for token in wanted.frame if isinstance(token, str)}
        matches = []
        for passage in self._passages:
            shared_words = words.intersection(passage.wording.frame)
            if shared_words:
                restates = passage.wording.tokens == wanted.tokens
                contradicts = not restates and passage.wording.frame == wanted.frame
                share = len(shared_words) / len(words)
                matches.append(PassageMatch(passage.chunk, passage.text, share, restates, contradicts))
        matches.sort(key=lambda match: (not match.restates, not match.contradicts, -match.share, len(match.passage)))
        decisive = [match for match in matches if match.restates or match.contradicts]
        return matches[: max(len(decisive), _MAX_NEAR_MATCHES)]


def wording(text: str) -> Wording:
    """Cuts a sentence into tokens, so that case, citation marks and the spelling of a number make no difference."""
    text = quantities.plain(sentences.without_marks(text))
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("cannot", "can not")
    text = re.sub(_IGNORED_PUNCTUATION, " ", text)
    by_placeholder = {}
    # The longest first, since "5" is also in "25 days".
    longest_first = sorted(quantities.quantities(text), key=lambda quantity: -len(quantity.text))
    for code, quantity in enumerate(longest_first, start=_FIRST_PLACEHOLDER):
        by_placeholder[chr(code)] = quantity
        text = text.replace(quantity.text, f" {chr(code)} ", 1)

    tokens: list[object] = []
    frame: list[object] = []
    for token in re.findall(_TOKEN, text):
        if token in by_placeholder:
            quantity = by_placeholder[token]
            tokens.append((quantity.value, quantity.unit))
            frame.append((quantity.unit,))
        elif token == "n't":
            tokens.append("not")
        elif re.fullmatch(NEGATION, token):
            tokens.append(token)
        else:
            tokens.append(token)
            frame.append(token)
    return Wording(tuple(tokens), tuple(frame))
