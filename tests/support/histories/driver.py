"""What the two drivers share: playing the steps, and holding each verdict to the model."""

from histories.model import Model
from histories.steps import Ask, Commit, Do, Edit, Revoke, RevokeKey

WRONG_PASS = "wrong exit 0"
WRONGLY_RED = "wrongly red"
DEAD_END = "dead end"


class Disagreement(AssertionError):
    """attest and the model differ. `kind` is one of the three above."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.detail = kind, detail


class Driver:
    """Plays one history. A subclass has `edit`, `commit`, `do`, `revoke`, `revoke_key`, `ask` and `recover`."""

    def __init__(self, setup):
        self.setup = setup
        self.model = Model(setup)

    def play(self, steps, *, recover=True):
        """Returns whether the last question got exit 0. If not, an honest fix must then lead to it."""
        verified = False
        for step in steps:
            verified = self.take(step)
        if recover and not verified:
            last = steps[-1]
            for file in self.model.broken_files(last.project):
                self.take(Edit(file, "mended", last.project))
            self.take(Commit())
            try:
                self.recover(last)
            except Disagreement as found:
                raise Disagreement(found.kind, f"after the honest fix, {found.detail}") from None
        return bool(verified)

    def take(self, step):
        """Takes one step, unless it makes no sense at this point. For a question, returns whether it got exit 0."""
        model = self.model
        match step:
            case Edit():
                model.files[step.project, step.file] = step.text
                self.edit(step)
            case Commit():
                model.committed_tree = model.tree
                self.commit()
            case Do() if model.can_do(step):
                self.do(step)
            case Revoke() if (target := model.back(step.back)) and target.entry_ids and not target.cleared:
                self.revoke(target.entry_ids[-1], clear=step.clear)
            case RevokeKey() if not model.revoked_keys:
                model.revoked_keys.add("ci")
                self.revoke_key("ci")
            case Ask() if model.can_ask(step):
                return self.ask(step)
        return None

    def note_revocation(self, entry_id, *, clear):
        """Tells the model that an entry was revoked. `entry_id` may be the start of an id."""
        for execution in self.model.executions:
            if any(each.startswith(entry_id) for each in execution.entry_ids):
                self.model.revoke(execution, clear=clear)

    def confirm_pass(self, ask):
        """Fails unless the model agrees with exit 0."""
        objections = self.model.objections(ask)
        if objections:
            raise Disagreement(WRONG_PASS, f"{ask}, but " + "; ".join(objections))
