"""The base: the tree that some work started from."""

from attest.errors import AttestError
from attest.log.rules import has_withdrawal
from attest.model.statements.subject import GIT_TREE, Subject, key_ref
from attest.subjects.branches import fork_point
from attest.subjects.resolve import PathLike, stated_base
from attest.workspace.context.context import WorkspaceContext


def find_base(workspace: WorkspaceContext, stated: str | None, run: str | None, subject: PathLike | None) -> Subject:
    """Returns the base for `--base`, `--run` and `--subject`. Raises `no-base` if none can be found.

    It is the one that is stated, or else the run's first tree, or else where the work left the default branch. Before
    the first commit it is the working tree itself.
    """
    if stated is not None:
        return stated_base(stated, workspace.cwd)
    repository = workspace.tree.repository
    if repository is None:
        raise AttestError("no-base", "there is no base to compare with outside git", "run `git init`, and commit")
    first_tree = _first_tree_of(workspace, run)
    if first_tree is not None:
        return first_tree
    commit = _commit_named(workspace, subject) or repository.head()
    if commit is None:
        # A branch with no commit, beside others that have some, has left nothing behind only by being new.
        if repository.git("for-each-ref", "--count=1", "refs/heads", "refs/remotes"):
            raise AttestError("no-base", "there is no base to compare with on an orphan branch", "pass --base REV")
        return workspace.tree.fingerprint()
    return Subject.of(f"{GIT_TREE}:{repository.resolve(fork_point(repository, commit), 'tree')}")


def _first_tree_of(workspace: WorkspaceContext, run: str | None) -> Subject | None:
    """Returns the tree that a run started from, unless the actor could have chosen that moment itself."""
    start = workspace.contracts.start_of(run)
    if start is None:
        return None
    trust = workspace.config.trust()
    owner = trust.owner(start.signer)
    if owner is None or owner.role == "agent" or start.signer in trust.revoked:
        return None
    with workspace.log.read() as reader:
        if has_withdrawal(reader.about(key_ref(start.signer))):
            return None
    return Subject.of(start.tree)


def _commit_named(workspace: WorkspaceContext, subject: PathLike | None) -> str | None:
    """Returns the commit that a subject such as `git:feature` names, if it names one."""
    repository = workspace.tree.repository
    if repository is None or not isinstance(subject, str) or not subject.startswith("git:"):
        return None
    try:
        return repository.resolve(subject.removeprefix("git:"), "commit", workspace.cwd)
    except AttestError:
        return None
