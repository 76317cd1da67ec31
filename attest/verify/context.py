"""What every step of judging is given."""

from datetime import datetime

from msgspec import Struct

from attest.model.statements.question import Question
from attest.verify.entry_index import EntryIndex
from attest.verify.versions import Rules


class JudgingContext(Struct, frozen=True):
    """Everything that a verdict depends on, apart from the contract. The index holds the entries and the trust."""

    index: EntryIndex
    question: Question
    at: datetime

    @property
    def rules(self) -> Rules:
        """The version of the rules to judge by."""
        return self.index.rules
