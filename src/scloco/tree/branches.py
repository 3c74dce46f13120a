"""A binary tree over clusters, and the ways to cut it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scloco._base.types import Array


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered as by scipy: the leaves first, then each fork after its children, and the root last."""

    children: Array  #: forks x 2
    heights: Array  #: of the forks, rising

    @property
    def n_leaves(self) -> int:
        """The number of clusters."""
        return len(self.children) + 1

    @property
    def root(self) -> int:
        """The node that holds all leaves."""
        return 2 * len(self.children)

    @cached_property
    def parents(self) -> Array:
        """Each node's parent; -1 for the root."""
        parents = np.full(self.root + 1, -1)
        parents[self.children] = self.n_leaves + np.arange(len(self.children))[:, None]
        return parents

    @cached_property
    def leaves(self) -> list[Array]:
        """The leaves below each node, from left to right."""
        leaves = [np.array([leaf]) for leaf in range(self.n_leaves)]
        for left, right in self.children:
            leaves.append(np.concatenate([leaves[left], leaves[right]]))
        return leaves

    @property
    def forks(self) -> list[tuple[Array, Array]]:
        """The leaves of each fork's two branches."""
        return [(self.leaves[left], self.leaves[right]) for left, right in self.children]

    def children_of(self, node: int) -> list[int]:
        """Return a fork's two children, or none for a leaf."""
        return [] if node < self.n_leaves else self.children[node - self.n_leaves].tolist()

    def sibling(self, node: int) -> int:
        """Return the other child of a node's parent."""
        left, right = self.children_of(self.parents[node])
        return right if node == left else left

    def ancestors(self, node: int) -> list[int]:
        """Return the nodes above one, the nearest first."""
        above = []
        while (node := int(self.parents[node])) >= 0:
            above.append(node)
        return above

    def below(self, top: int, stop_at: Array | list[int] | None = None) -> list[int]:
        """List a node and those below it, each before its children, and none below a node of `stop_at`."""
        ends = set() if stop_at is None else set(stop_at)
        nodes = []
        waiting = [top]
        while waiting:
            nodes.append(waiting.pop())
            if nodes[-1] not in ends:
                waiting += reversed(self.children_of(nodes[-1]))
        return nodes

    def populations(self, has_gap: Array) -> Array:
        """Return the node of each leaf's largest branch with no gap inside. `has_gap` is over the forks."""
        is_whole = np.full(self.root + 1, True)
        populations = np.arange(self.n_leaves)
        for node, children in enumerate(self.children, self.n_leaves):
            is_whole[node] = is_whole[children].all() and not has_gap[node - self.n_leaves]
            if is_whole[node]:
                populations[self.leaves[node]] = node
        return populations

    def renumbered(self, numbers: Array) -> "Tree":
        """Give the leaves other numbers."""
        nodes = np.append(numbers, np.arange(self.n_leaves, self.root + 1))
        return Tree(nodes[self.children], self.heights)

    def cut_into(self, n_groups: int, top: int) -> list[int]:
        """Undo a branch's highest forks until it is in some number of groups, or in leaves; from left to right."""
        groups = [top]
        while len(groups) < n_groups and max(groups) >= self.n_leaves:
            position = int(np.argmax(groups))
            groups[position : position + 1] = self.children_of(groups[position])
        return groups

    def linkage(self) -> Array:
        """Return scipy's linkage matrix."""
        n_below = [len(leaves) for leaves in self.leaves[self.n_leaves :]]
        return np.column_stack([self.children, self.heights, n_below]).astype(float)
