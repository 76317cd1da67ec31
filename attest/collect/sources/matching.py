"""Which passage of the retrieved chunks a sentence rests on, as far as words alone can tell."""

import re
from collections.abc import Sequence

from msgspec import Struct

from attest.collect.sources.quotes import NEGATION
from attest.model import quantities, sentences
from attest.model.sentences import CJK

_FILLERS = "a an the is are was were be been it its this that of to for in on at and with by as you your we our"
_FILLER_SET = frozenset([*_FILLERS.split(), *"的了是在您你我们"])
# Leaving one of these out changes what a passage says.
_QUALIFIERS = r"\b(?:only|unless|except|if|provided|may|might|until|excluding|up to|at least|at most)\b"
_QUALIFIERS += "|仅|只|除|如果|若|最多|至少"


class Match(Struct, frozen=True):
    """`share` is that of the sentence's words which the passage has. With `same_words` it has all, in order."""

    chunk: int
    passage: str
    share: float
    same_words: bool
    same_sense: bool
    same_numbers: bool
    contradicts: bool

    @property
    def restates(self) -> bool:
        return self.same_words and self.same_sense


class Passages:
    def __init__(self, chunks: Sequence[str]) -> None:
        texts = [(n, text[slice(*at)]) for n, text in enumerate(chunks) for at in sentences.split(text)]
        self._passages = [(n, text, _words(text)) for n, text in texts]

    def matches(self, sentence: str) -> list[Match]:
        """The best first."""
        sentence = sentences.without_marks(sentence)
        wanted, found = _words(sentence), []
        for chunk, passage, words in self._passages if wanted else ():
            if share := len(set(wanted).intersection(words)) / len(set(wanted)):
                found.append((share, chunk, passage, words))
        found.sort(key=lambda each: (-each[0], len(each[3])))
        best = [_match(sentence, wanted, *each) for each in found if each[0] == 1 or each in found[:5]]
        return sorted(best, key=lambda each: (not each.restates, not each.same_numbers, -each.share))


def _match(sentence: str, wanted: list[str], share: float, chunk: int, passage: str, words: list[str]) -> Match:
    rest = iter(words)
    in_order = all(each in rest for each in wanted)
    denials, qualifiers = (
        [re.findall(each, _plain(text)) for text in (sentence, passage)] for each in (NEGATION, _QUALIFIERS)
    )
    same_denials = len(denials[0]) == len(denials[1])
    same_numbers = not quantities.unsupported(sentence, [passage])
    units = [{each.unit for each in quantities.quantities(text)} for text in (sentence, passage)]
    # Only a passage that is the same sentence but for a denial or a number speaks against it.
    contradicts = wanted == words and (not same_denials if same_numbers else same_denials and units[0] == units[1])
    same_sense = same_denials and set(qualifiers[1]) <= set(qualifiers[0])
    return Match(chunk, passage, share, in_order, same_sense, same_numbers, contradicts)


def _plain(text: str) -> str:
    return text.casefold().replace("\u2019", "'")


def _words(text: str) -> list[str]:
    plain = re.sub(NEGATION, " ", quantities.without_quantities(_plain(text)).replace("cannot", "can not"))
    found = re.findall(rf"[{CJK}]|[^\W\d_{CJK}]+", plain)
    return [each.removesuffix("s") if len(each) > 3 else each for each in found if each not in _FILLER_SET]
