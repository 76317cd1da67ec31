r"""Merkle trees as RFC 6962 defines them in section 2.1, with the proof checks of RFC 9162, section 2.1.

A Merkle tree commits to a list with one hash. Each leaf is hashed, then each pair of neighbours, and so on up to the
root. Leaves and nodes are hashed under different prefixes, so that neither can pass for the other. Where the size is
no power of two, the left subtree takes the largest power of two that is smaller. With five leaves:

                  root
                 /    \
            (2,0)      \
           /     \      \
      (1,0)     (1,1)    \
      /   \     /   \     \
    (0,0)(0,1)(0,2)(0,3) (0,4)

`(level, position)` is the address of a *full* subtree: the 2**level leaves that start at leaf position * 2**level.
Its hash never changes as the log grows, so those are the hashes that a log stores. Any other hash, such as the root
above, is folded from the full subtrees under it. The functions here do no storage: they are given a `ReadHash`.

There are two proofs, each of about log2(size) hashes:

- An *inclusion* proof shows that a leaf is at an index of a tree. It lists the siblings on the way from the leaf to
  the root: (0,3), (1,0) and (0,4) for leaf 2 above.
- A *consistency* proof shows that a newer tree starts with all the leaves of an older one, so that the log has only
  appended. Both roots can be computed from its hashes.

A verifier relies only on `leaf_hash`, `node_hash`, `check_inclusion` and `check_consistency`. The rest builds trees
and proofs.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence

from attest.errors import IntegrityError

# The level and the position of a full subtree.
SubtreeAddress = tuple[int, int]
# Returns the stored hash of the full subtree at a level and a position.
ReadHash = Callable[[int, int], bytes]

HASH_SIZE = 32
EMPTY_ROOT = hashlib.sha256(b"").digest()


def leaf_hash(leaf: bytes) -> bytes:
    """Returns the hash of a leaf's bytes, under the prefix 0."""
    return hashlib.sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    """Returns the hash of an inner node from those of its children, under the prefix 1."""
    return hashlib.sha256(b"\x01" + left + right).digest()


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    """Raises `not-included` unless `proof` puts the leaf hash `leaf` at `index` of the tree of `size` and `root`.

    This is RFC 9162, section 2.1.3.2.
    """
    refusal = IntegrityError("not-included", "the inclusion proof does not lead to the checkpoint's root")
    if not 0 <= index < size or not _are_hashes(leaf, root, *proof):
        raise refusal
    computed = leaf
    for sibling, is_on_left in _climb(index, size - 1, proof, refusal):
        computed = node_hash(sibling, computed) if is_on_left else node_hash(computed, sibling)
    if computed != root:
        raise refusal


def check_consistency(old_size: int, old_root: bytes, new_size: int, new_root: bytes, proof: Sequence[bytes]) -> None:
    """Raises `inconsistent` unless `proof` shows that the new tree starts with the old one, which is not empty.

    This is RFC 9162, section 2.1.4.2. A tree is consistent with itself by an empty proof.
    """
    refusal = IntegrityError("inconsistent", "the newer tree does not extend the older one")
    if old_size == new_size > 0 and not proof and old_root == new_root:
        return
    if not 0 < old_size < new_size or not proof or not _are_hashes(old_root, *proof):
        raise refusal

    # The climb starts at the old tree's last full subtree. If that is the whole old tree, the proof leaves it out.
    if old_size.bit_count() == 1:
        start, siblings = old_root, proof
    else:
        start, siblings = proof[0], proof[1:]
    position = old_size - 1
    last_position = new_size - 1
    while _is_right_child(position):
        position //= 2
        last_position //= 2

    # What lies to the left of the start is in both trees. What lies to its right is only in the new one.
    computed_old = computed_new = start
    for sibling, is_on_left in _climb(position, last_position, siblings, refusal):
        if is_on_left:
            computed_old = node_hash(sibling, computed_old)
            computed_new = node_hash(sibling, computed_new)
        else:
            computed_new = node_hash(computed_new, sibling)
    if computed_old != old_root or computed_new != new_root:
        raise refusal


def _climb(
    position: int, last_position: int, siblings: Sequence[bytes], refusal: IntegrityError
) -> Iterator[tuple[bytes, bool]]:
    """Goes from a node to the root, and yields each of `siblings` with whether it stands on the left.

    `position` is the node's place in its level, and `last_position` that of the level's last node. Raises `refusal`
    if there are too many siblings or too few.
    """
    for sibling in siblings:
        if last_position == 0:
            raise refusal
        if position == last_position:
            # A level's last node may have no sibling. It rises unchanged until it has one, which is on its left.
            while not _is_right_child(position):
                position //= 2
                last_position //= 2
        yield sibling, _is_right_child(position)
        position //= 2
        last_position //= 2
    if last_position != 0:
        raise refusal


def _is_right_child(position: int) -> bool:
    return position % 2 == 1


def _are_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_SIZE for value in values)


class Frontier:
    """The right edge of a tree, which is enough to extend it and to compute its root.

    `peaks` are the hashes of the largest full subtrees that cover its `size` leaves, from left to right.
    """

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    @classmethod
    def read(cls, read: ReadHash, size: int) -> "Frontier":
        """Loads the frontier of the first `size` leaves from stored hashes."""
        return cls(size, [read(level, position) for level, position in full_subtrees(0, size)])

    def push(self, leaf: bytes) -> list[tuple[int, int, bytes]]:
        """Adds a leaf hash. Returns (level, position, hash) for it and for each full subtree that it completes."""
        level = 0
        position = self.size
        peak = leaf
        completed = [(level, position, peak)]
        while _is_right_child(position):
            peak = node_hash(self.peaks.pop(), peak)
            level += 1
            position //= 2
            completed.append((level, position, peak))
        self.peaks.append(peak)
        self.size += 1
        return completed

    def root(self) -> bytes:
        """Computes the root hash of the tree as it stands."""
        return _fold(self.peaks)


def prove_inclusion(read: ReadHash, index: int, size: int) -> list[bytes]:
    """Returns the proof that the leaf at `index` is in the tree of `size` leaves."""
    return [root_of(read, subtrees) for subtrees in inclusion_path(index, size)]


def prove_consistency(read: ReadHash, old_size: int, new_size: int) -> list[bytes]:
    """Returns the proof that the tree of `new_size` leaves starts with that of `old_size`, which is not 0."""
    return [root_of(read, subtrees) for subtrees in consistency_path(old_size, new_size)]


def inclusion_path(index: int, size: int) -> list[list[SubtreeAddress]]:
    """Lists, for each hash of an inclusion proof, the full subtrees that `root_of` folds into it.

    It reads nothing, so that a caller can fetch the hashes of many proofs together.
    """
    path = []
    height = (size - 1).bit_length()
    for level in range(height):
        sibling = (index >> level) ^ 1
        start = sibling << level
        end = (sibling + 1) << level
        if end <= size:
            path.append([(level, sibling)])
        elif start < size:
            path.append(full_subtrees(start, size))
    return path


def consistency_path(old_size: int, new_size: int) -> list[list[SubtreeAddress]]:
    """Lists, for each hash of a consistency proof, the full subtrees that `root_of` folds into it."""
    # Goes down from the root to the subtree that ends where the old tree does, and notes each half that it passes.
    path = []
    start = 0
    end = new_size
    while old_size < end:
        middle = start + _left_size(end - start)
        if old_size <= middle:
            path.append(full_subtrees(middle, end))
            end = middle
        else:
            path.append(full_subtrees(start, middle))
            start = middle
    # If that subtree starts at 0, it is the old tree, whose root the verifier has.
    if start > 0:
        path.append(full_subtrees(start, end))
    return path[::-1]


def full_subtrees(start: int, end: int) -> list[SubtreeAddress]:
    """Lists the largest full subtrees that cover the leaves `start` to `end - 1`, which are those under one node."""
    subtrees = []
    while start < end:
        level = (end - start).bit_length() - 1
        subtrees.append((level, start >> level))
        start += 1 << level
    return subtrees


def root_of(read: ReadHash, nodes: Sequence[SubtreeAddress]) -> bytes:
    """Returns the hash over the neighbouring full subtrees that `full_subtrees` listed."""
    return _fold([read(level, position) for level, position in nodes])


def _left_size(size: int) -> int:
    """Returns how many of a tree's leaves are in its left subtree: the largest power of two below `size`."""
    return 1 << ((size - 1).bit_length() - 1)


def _fold(peaks: Sequence[bytes]) -> bytes:
    """Hashes neighbouring full subtrees into one root, from right to left."""
    if not peaks:
        return EMPTY_ROOT
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root
