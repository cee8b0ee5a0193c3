"""Trees of draft tokens. Node 0 is the root, and a node comes after its parent.

SGLang gives a tree by its links, which are each node's first child and next sibling.
"""

from torch import Tensor

NONE = -1  # as a parent, a child or a sibling


def parents_by_links(first_children: Tensor, next_siblings: Tensor) -> list[int]:
    """Return each node's parent."""
    siblings = next_siblings.tolist()
    parents = [NONE] * len(siblings)
    for node, child in enumerate(first_children.tolist()):
        while child != NONE and parents[child] == NONE:
            parents[child] = node
            child = siblings[child]
    return parents


def link(parents: list[int], first_children: Tensor, next_siblings: Tensor) -> None:
    """Write a tree's links into two rows that hold no link yet."""
    for node in reversed(range(len(parents))):
        parent = parents[node]
        if parent != NONE:
            next_siblings[node] = first_children[parent]
            first_children[parent] = node


def path_to(node: int, parents: list[int]) -> list[int]:
    """Return the nodes from the root down to this one."""
    path = [node]
    while parents[path[0]] != NONE and len(path) <= len(parents):
        path.insert(0, parents[path[0]])
    return path
