"""The tree's shape and its cuts, against scipy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

from scloco.tree import gene_distances, link


def random_tree(seed, n_leaves, groups=None):
    points = np.random.default_rng(seed).normal(size=(n_leaves, 3))
    return link(cdist(points, points), np.arange(n_leaves) if groups is None else groups), points


def as_sets(labels):
    return {frozenset(np.flatnonzero(labels == label)) for label in set(labels)}


@given(st.integers(0, 1000), st.integers(2, 20), st.data())
def test_the_linkage_and_its_cuts_are_scipys(seed, n_leaves, data):
    tree, points = random_tree(seed, n_leaves)
    expected = hierarchy.linkage(pdist(points), "average")
    np.testing.assert_allclose(tree.linkage(), expected)
    assert list(tree.leaves[-1]) == list(hierarchy.leaves_list(expected))
    n_groups = data.draw(st.integers(1, n_leaves))
    groups = {frozenset(tree.leaves[node]) for node in tree.cut_into(n_groups, tree.root)}
    assert groups == as_sets(hierarchy.cut_tree(expected, n_groups).ravel())


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=1, max_size=15))
def test_populations_are_the_largest_branches_with_no_gap_inside(seed, has_gap):
    tree, _ = random_tree(seed, len(has_gap) + 1)

    def is_whole(node):
        return not any(has_gap[fork - tree.n_leaves] for fork in tree.below(node) if fork >= tree.n_leaves)

    whole = [node for node in range(tree.root + 1) if is_whole(node)]
    expected = [node for node in whole if tree.parents[node] not in whole]
    assert sorted(set(tree.populations(np.array(has_gap)))) == expected


@given(st.integers(0, 1000), st.lists(st.integers(0, 4), min_size=2, max_size=15))
def test_each_group_is_a_branch(seed, groups):
    tree, _ = random_tree(seed, len(groups), np.array(groups))
    assert as_sets(np.array(groups)) <= {frozenset(leaves) for leaves in tree.leaves}


def test_distances_are_cosines_between_standardised_means():
    labels = np.repeat(range(4), [30, 10, 20, 50])
    values = np.random.default_rng(0).normal(np.eye(4, 12)[labels], np.arange(1, 13))
    means = np.array([values[labels == cluster].mean(axis=0) for cluster in range(4)])
    deviation = (values - means[labels]).std(axis=0)
    profiles = (means - means.mean(axis=0)) / (deviation + 0.15 * deviation.mean())
    np.testing.assert_allclose(
        gene_distances(values, labels, np.arange(4)), cdist(profiles, profiles, "cosine"), atol=1e-9
    )
