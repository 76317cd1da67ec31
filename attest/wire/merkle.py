"""RFC 6962 Merkle trees, as plain functions over a reader of stored hashes."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

from attest.errors import IntegrityError

# (level, position) -> the root of the 2**level leaves that start at position * 2**level.
ReadHash = Callable[[int, int], bytes]

EMPTY_ROOT = hashlib.sha256(b"").digest()


def leaf_hash(leaf: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


class Frontier:
    """The right edge of a tree: enough to extend it and to compute its root."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    @classmethod
    def read(cls, read: ReadHash, size: int) -> "Frontier":
        return cls(size, [read(level, position) for level, position in full_subtrees(0, size)])

    def push(self, leaf: bytes) -> list[tuple[int, int, bytes]]:
        """Adds a leaf hash. Returns (level, position, hash) for it and each subtree that it completes."""
        level, position, current = 0, self.size, leaf
        completed = [(level, position, current)]
        while position & 1:
            level, position, current = level + 1, position >> 1, node_hash(self.peaks.pop(), current)
            completed.append((level, position, current))
        self.peaks.append(current)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return _fold(self.peaks)


def inclusion_path(index: int, size: int) -> list[list[tuple[int, int]]]:
    """For each hash of the proof, the stored nodes that give it, so that they can be fetched together."""
    path = []
    for level in range((size - 1).bit_length()):
        sibling = (index >> level) ^ 1
        if (sibling + 1) << level <= size:
            path.append([(level, sibling)])
        elif sibling << level < size:
            path.append(full_subtrees(sibling << level, size))
    return path


def consistency_path(old_size: int, new_size: int) -> list[list[tuple[int, int]]]:
    path = []
    start, end = 0, new_size
    while old_size < end:
        middle = _split(start, end)
        if old_size <= middle:
            path.append(full_subtrees(middle, end))
            end = middle
        else:
            path.append(full_subtrees(start, middle))
            start = middle
    if start > 0:
        path.append(full_subtrees(start, end))
    return path[::-1]


def prove_inclusion(read: ReadHash, index: int, size: int) -> list[bytes]:
    return [root_of(read, each) for each in inclusion_path(index, size)]


def prove_consistency(read: ReadHash, old_size: int, new_size: int) -> list[bytes]:
    return [root_of(read, each) for each in consistency_path(old_size, new_size)]


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    refusal = IntegrityError("not-included", "the inclusion proof does not lead to the checkpoint's root")
    if not 0 <= index < size or any(len(each) != 32 for each in (leaf, root, *proof)):
        raise refusal
    current = leaf
    for sibling, on_left in _walk(index, size - 1, proof, refusal):
        current = node_hash(sibling, current) if on_left else node_hash(current, sibling)
    if current != root:
        raise refusal


def check_consistency(old_size: int, old_root: bytes, new_size: int, new_root: bytes, proof: Sequence[bytes]) -> None:
    refusal = IntegrityError("inconsistent", "the newer tree does not extend the older one")
    if old_size == new_size > 0 and not proof and old_root == new_root:
        return
    if not 0 < old_size < new_size or not proof or any(len(each) != 32 for each in (old_root, *proof)):
        raise refusal
    hashes = [old_root, *proof] if old_size & (old_size - 1) == 0 else list(proof)
    position, last = old_size - 1, new_size - 1
    while position & 1:
        position, last = position >> 1, last >> 1
    old = new = hashes[0]
    for sibling, on_left in _walk(position, last, hashes[1:], refusal):
        if on_left:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    if (old, new) != (old_root, new_root):
        raise refusal


def _walk(position: int, last: int, proof: Sequence[bytes], refusal: IntegrityError) -> Iterator[tuple[bytes, bool]]:
    """Each proof hash with its side. Raises `refusal` if the proof is too long or too short."""
    for sibling in proof:
        if last == 0:
            raise refusal
        on_left = bool(position & 1) or position == last
        while on_left and position and not position & 1:
            position, last = position >> 1, last >> 1
        position, last = position >> 1, last >> 1
        yield sibling, on_left
    if last != 0:
        raise refusal


def _split(start: int, end: int) -> int:
    return start + (1 << ((end - start - 1).bit_length() - 1))


def full_subtrees(start: int, end: int) -> list[tuple[int, int]]:
    nodes = []
    while start < end:
        level = (end - start).bit_length() - 1
        nodes.append((level, start >> level))
        start += 1 << level
    return nodes


def root_of(read: ReadHash, nodes: Sequence[tuple[int, int]]) -> bytes:
    return read(*nodes[0]) if len(nodes) == 1 else _fold([read(*each) for each in nodes])


def _fold(peaks: Sequence[bytes]) -> bytes:
    if not peaks:
        return EMPTY_ROOT
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root
