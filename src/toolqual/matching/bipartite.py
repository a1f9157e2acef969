"""Maximum bipartite matching, by breadth-first search for augmenting paths."""

from collections import deque
from collections.abc import Sequence


def find_maximum_matching(adjacency: Sequence[Sequence[int]]) -> dict[int, int]:
    """Map each left vertex to a distinct right vertex of `adjacency[left]`. Lower left vertices take priority."""
    right_by_left: dict[int, int] = {}
    left_by_right: dict[int, int] = {}
    for start in range(len(adjacency)):
        predecessors: dict[int, int] = {}
        queue, unmatched = deque([start]), None
        while queue and unmatched is None:
            left = queue.popleft()
            for right in adjacency[left]:
                if right not in predecessors:
                    predecessors[right] = left
                    if right not in left_by_right:
                        unmatched = right
                        break
                    queue.append(left_by_right[right])
        while unmatched is not None:
            left = predecessors[unmatched]
            left_by_right[unmatched], right_by_left[left], unmatched = left, unmatched, right_by_left.get(left)
    return right_by_left
