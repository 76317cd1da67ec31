"""Walks a tree-sitter tree."""

from tree_sitter import Language, Parser


def nodes_of(text, grammar, *kinds):
    """Returns the nodes of these kinds, outer ones first."""
    waiting = [Parser(Language(grammar)).parse(text.encode(errors="surrogateescape")).root_node]
    found = []
    while waiting:
        node = waiting.pop()
        if node.type in kinds:
            found.append(node)
        waiting += reversed(node.named_children)
    return found


def field_of(node, name):
    child = node.child_by_field_name(name)
    return child.text.decode(errors="surrogateescape") if child else ""


def around_bug(scene, grammar, *kinds):
    """Returns the innermost node of these kinds that holds the bug, or None."""
    text = scene.files[scene.bug.path]
    line = text.count("\n", 0, scene.bug.start)
    holders = [node for node in nodes_of(text, grammar, *kinds) if node.start_point[0] <= line <= node.end_point[0]]
    return holders[-1] if holders else None
