"""The sweep and the soft tree on random forests that no library would grow, against walks of one row at a time."""

import itertools
import math

import numpy as np
import pytest
from oracles import assert_close, path_dependent_worth, shapley, shapley_interactions

from gpuxai.kernels.counting_tables import Counting
from gpuxai.kernels.cpu import CPU, Cpu
from gpuxai.kernels.device import Notes
from gpuxai.kernels.events import Grid
from gpuxai.kernels.forest import LEAF, Forest, Tree, listed_levels
from gpuxai.kernels.joint import JointSweep
from gpuxai.kernels.links import IDENTITY, Link
from gpuxai.kernels.points_tables import PointSweep
from gpuxai.kernels.quadrature import points_for_trees
from gpuxai.kernels.softtree_tables import SoftTree
from gpuxai.kernels.sweep_tables import GridSweep, Rows, Sweep
from gpuxai.kernels.tour import Tour

RAW = Link(IDENTITY)


class GuardedCpu(Cpu):
    """Its arrays start as NaNs or large ints, between margins that no kernel may change."""

    MARGIN, UNSET = 4096, 0x7FF9_0001

    def __init__(self):
        self._margins = []

    def empty(self, shape, dtype):
        words = math.prod(shape) * np.dtype(dtype).itemsize // 4
        memory = np.full(words + 2 * self.MARGIN, self.UNSET, np.int32)
        self._margins += [memory[: self.MARGIN], memory[-self.MARGIN :]]
        return memory[self.MARGIN : -self.MARGIN].view(dtype).reshape(shape)

    def _value(self, argument, *sizes):
        value = super()._value(argument, *sizes)
        return self.empty(value.shape, value.dtype) if isinstance(argument, Notes) else value

    def launch(self, *arguments, **options):
        super().launch(*arguments, **options)
        assert all((margin == self.UNSET).all() for margin in self._margins)


@pytest.fixture
def device(device):
    return GuardedCpu() if device is CPU else device


def cases(device):
    """Emulation compiles each form of a kernel anew, so it gets only boosters of width 1 and wider forests."""
    return [Case.seeded(seed) for seed in range(60) if device.name == "cpu" or (seed % 4 in (0, 3) and seed < 16)]


def grow(random, splits, shape, choose, width, output=0):
    """`choose` gives a feature and a threshold or some levels, at a depth. `shape` picks the leaf to split."""
    nodes = 2 * splits + 1
    left, right, feature = np.full(nodes, LEAF), np.full(nodes, LEAF), np.zeros(nodes, int)
    threshold, leaves, sets = np.zeros(nodes), [(0, 0)], []
    for child in range(1, nodes, 2):
        at = {"full": 0, "chain": -random.integers(1, min(len(leaves), 2) + 1), "any": random.integers(len(leaves))}
        node, depth = leaves.pop(at[shape])
        left[node], right[node] = child, child + 1
        feature[node], test = choose(depth)
        if np.ndim(test):
            sets.append(listed_levels(node, test, random.random() < 0.5))
        else:
            threshold[node] = test
        leaves += [(child, depth + 1), (child + 1, depth + 1)]
    cover, value = random.uniform(0.05, 1, nodes) ** 2, random.normal(size=(nodes, width))
    return Tree(left, right, feature, threshold, random.random(nodes) < 0.5, cover, value, output, sets)


def goes_left(tree, node, X):
    column = X[:, tree.feature[node]]
    left = (column < tree.threshold[node]) | (tree.threshold[node] == np.inf)
    for splits in tree.set_splits:
        if splits.nodes[0] == node:
            left = splits.left[0, (column[:, None] >= splits.cuts).sum(axis=1)]
    return np.where(np.isnan(column), tree.missing_left[node], left)


class Case:
    def __init__(self, random, trees, features, outputs, span, rows, averaged=False):
        self.random, self.trees, self.span = random, trees, span
        self.forest = Forest(trees, features, random.normal(size=outputs), averaged)
        self.tour = Tour(self.forest)
        self.sweep = Sweep(self.tour)
        self.X = self.values(rows, features)

    @classmethod
    def seeded(cls, seed):
        """Few features and values, so that paths repeat features and contradict themselves."""
        random = np.random.default_rng(seed)
        features, span = int(random.integers(1, 6)), int(random.choice([3, 8, 40, 400]))
        width = 3 if seed & 1 else 1
        outputs, set_share = width * int(random.integers(1, 4)), random.choice([0, 0, 0.3])

        def choose(depth):
            feature, kind = random.integers(features), random.random()
            if kind < set_share:
                return feature, random.integers(span, size=random.integers(1, min(span, 50)))
            return feature, random.choice([-np.inf, np.inf]) if kind > 0.93 else random.integers(span)

        trees = [
            grow(
                random,
                size,
                random.choice(["full", "chain", "any"]),
                choose,
                width,
                random.integers(outputs // width) * width,
            )
            for size in random.choice([0, 1, 2, 3, 7, 15, 30, 150], random.integers(1, 5))
        ]
        rows = random.choice([1, 31, 127, 128, 129, 257])
        return cls(random, trees, features, outputs, span, rows, averaged=bool(seed & 2))

    def values(self, *shape):
        special = self.random.choice([np.nan, np.nan, np.inf, -np.inf], shape)
        return np.where(self.random.random(shape) < 0.15, special, self.random.integers(-1, self.span + 1, shape))

    def near(self, feature, repeats):
        """Mostly a row's own value or its neighbours, so that whole vectors of rows skip splits."""
        own = self.X[:, feature] + self.random.integers(-1, 2, (repeats, len(self.X)))
        return np.where(self.random.random(own.shape) < self.random.choice([0, 0.02, 1]), self.values(*own.shape), own)

    def groups(self):
        """Some of the features, in groups of up to three."""
        features = self.random.permutation(self.forest.features)[: self.random.integers(self.forest.features) + 1]
        size = self.random.choice([1, 1, 2, 3])
        return [features[at : at + size].tolist() for at in range(0, len(features), size)]

    def encode(self, features, values):
        return np.array([self.tour.bins.encode_column(*own) for own in zip(features, values, strict=True)], np.int32)

    def rows(self, device):
        codes = device.columns(self.encode(range(self.forest.features), self.X.T))
        return Rows(codes, device.columns(np.zeros((0, len(self.X)))))

    def predict(self, changes):
        """With each dict of values by feature put in. Shaped (outputs, changes, rows)."""
        X = np.tile(self.X, (len(changes), 1, 1))
        for own, values in zip(X, changes, strict=True):
            for feature, value in values.items():
                own[:, feature] = value
        X, forest = X.reshape(-1, X.shape[2]), self.forest
        sums = np.zeros((len(X), forest.outputs))
        for tree in self.trees:
            pending = [(0, np.arange(len(X)))]
            for node, rows in pending:
                if tree.left[node] == LEAF:
                    sums[rows, tree.output : tree.output + forest.width] += tree.value[node]
                elif len(rows):
                    left = goes_left(tree, node, X[rows])
                    pending += [(tree.left[node], rows[left]), (tree.right[node], rows[~left])]
        return (forest.intercept + forest.weight * sums).T.reshape(forest.outputs, len(changes), -1)

    def check(self, device, ours, expected):
        tolerance = 1e-12 if self.sweep.dtype == "float64" else 1e-6
        assert_close(device.to_host(ours)[..., : len(self.X)], expected, tolerance)


def check_points(device, case):
    everything = list(range(case.forest.features))
    for groups in (case.groups(), [everything], [[feature] for feature in everything]):
        repeats = int(case.random.integers(1, 4))
        points = {feature: case.near(feature, repeats) for group in groups for feature in group}
        codes = device.columns(np.concatenate(case.encode(points, points.values())))
        changes = [{feature: points[feature][r] for feature in group} for group in groups for r in range(repeats)]
        ours = PointSweep(case.sweep, groups, repeats)(device, RAW, case.rows(device), codes)
        case.check(device, ours, case.predict([*changes, {}]))


def random_grids(case):
    """With the values that each cell stands for."""
    grids, changes = [], []
    for group in case.groups() + case.groups():
        axes = [case.values(case.random.integers(1, 8 - len(group))) for _ in group]
        axes = [np.sort(axis) if case.random.random() < 0.7 else axis for axis in axes]
        grids.append(Grid(tuple(group), tuple(map(case.tour.bins.encode_column, group, axes))))
        changes += [dict(zip(group, point, strict=True)) for point in itertools.product(*axes)]
    return grids, changes


def check_grids(device, case):
    grids, changes = random_grids(case)
    weights = device.columns(np.ones((1, len(case.X))))
    ours = GridSweep(case.sweep, grids, RAW).each_row(device, case.rows(device), weights)
    case.check(device, ours, case.predict(changes))


def check_counts(device, case):
    grids, changes = random_grids(case)
    counting, rows = Counting(case.tour, [grid.features for grid in grids]), len(case.X)
    ours = counting.sums(counting.totals(device, case.rows(device).codes, rows), rows, grids)
    assert_close(ours, case.predict(changes).sum(axis=2), 1e-12)


def check_joint(device, case):
    random, encode = case.random, case.tour.bins.encode_column
    means, routes = ({group[0]: np.sort(case.values(random.integers(1, 7))) for group in case.groups()} for _ in "ab")
    read, weighted = random.integers(case.forest.features, size=random.integers(1, 6)), random.random() < 0.5
    points = [case.near(feature, 1)[0] for feature in read]
    weights = random.integers(3, size=len(case.X)) / 2 if weighted else np.ones(len(case.X))
    grids = [Grid((at,), (encode(at, own),)) for at, own in means.items()]
    joint = JointSweep(case.sweep, RAW, grids, {at: encode(at, own) for at, own in routes.items()}, read)
    columns = case.rows(device), device.columns(weights[None])
    moments, moves, responses = joint(device, *columns, weighted, device.columns(case.encode(read, points)))
    case.check(device, responses, case.predict([{at: own} for at, own in zip(read, points, strict=True)]))

    alone = GridSweep(case.sweep, grids, RAW).moments(device, *columns, weighted)
    assert_close(moments, alone, 1e-6)
    assert_close(moments[0], case.predict([{at: v} for at, own in means.items() for v in own]) @ weights, 1e-5)

    curves = [curve for at, own in routes.items() for curve in case.predict([{at: value} for value in own])]
    steps = [np.diff(curve, axis=0, prepend=curve[:1]) * (weights > 0) for curve in curves]
    for way, sign in enumerate((-1, 1)):
        sizes = [(sign * own).clip(0) for own in steps]
        assert_close(moves["sizes"][way], np.concatenate(sizes) @ weights, 1e-5)
        assert_close(moves["shares"][way], (np.concatenate(sizes) > 0) @ weights, 1e-12)
        assert_close(moves["largest"][way], [own.max() for own in sizes], 1e-5)
        assert_close(moves["rows"][way], [own.any(axis=0) @ weights for own in sizes], 1e-12)


SWEEPS = pytest.mark.parametrize("check", [check_points, check_grids, check_counts, check_joint])


@SWEEPS
def test_sweeps_of_random_forests(device, check):
    for case in cases(device):
        check(device, case)


@SWEEPS
def test_sweeps_of_a_feature_with_many_cuts(device, check):
    random, cuts = np.random.default_rng(0), itertools.count()
    trees = [grow(random, 255, "full", lambda depth: (0, next(cuts) * 7919 % 10_200), 1) for _ in range(40)]
    case = Case(random, trees, 1, 1, 10_200, 40)
    assert case.tour.bins.sizes[0] > 10_000
    check(device, case)


@SWEEPS
def test_fixed_point_sums_may_wrap_around_on_the_way(device, check):
    """Every leaf is at one end of the range, so gaps and changes pass 2³¹."""
    random = np.random.default_rng(0)
    for count in (1, 2, 3):
        trees = [grow(random, 20, "any", lambda _: (random.integers(3), random.integers(8)), 1) for _ in range(count)]
        for tree in trees:
            tree.value[:] = np.sign(tree.value) * 3.995 / count
        case = Case(random, trees, 3, 1, 8, 100)
        assert case.sweep.sum_dtype == "int32"
        check(device, case)


@pytest.mark.parametrize("rows", [4095, 4096, 9000])
def test_counts_of_rows_that_fill_whole_words(device, rows):
    case = Case.seeded(12)
    case.X = case.values(rows, case.forest.features)
    check_counts(device, case)


def soft_values(device, case, tour, wanted):
    """The kernel, and what it gives, shaped (rows, cells, outputs)."""
    kernel = SoftTree(tour, wanted)
    values = device.to_host(kernel(device, case.rows(device).codes))
    return kernel, values.reshape(case.forest.outputs, kernel.cells, -1)[..., : len(case.X)].T


def check_interactions(device, case, tour, wanted, values, matrix):
    kernel, ours = soft_values(device, case, tour, wanted)
    players, (first, second) = len(wanted), kernel.pairs.T
    found = np.zeros_like(matrix)
    found[:, first, second] = found[:, second, first] = ours[:, players:]
    expected = matrix * (wanted & ~np.eye(players, dtype=bool))[:, :, None]
    assert_close(found, expected, 1e-5)
    assert_close(ours[:, :players], values - expected.sum(axis=2), 1e-5)


def check_soft_tree(device, case):
    forest, random = case.forest, case.random
    players = np.unique(random.integers(forest.features, size=forest.features), return_inverse=True)[1]
    players = players if random.random() < 0.3 else np.arange(forest.features)
    tour, count = case.tour.grouped(players), players.max() + 1

    def nested(tree, node):
        left, right = tree.left[node], tree.right[node]
        if left == LEAF:
            value = np.zeros((len(case.X), forest.outputs))
            value[:, tree.output : tree.output + forest.width] = tree.value[node] * forest.weight
            return value
        split = players[tree.feature[node]], goes_left(tree, node, case.X), tree.cover[left], tree.cover[right]
        return *split, nested(tree, left), nested(tree, right)

    worth = path_dependent_worth([nested(tree, 0) for tree in case.trees], count)
    values, matrix = shapley(worth, count), shapley_interactions(worth, count)
    kernel, ours = soft_values(device, case, tour, None)
    assert_close(ours, values, 1e-5)
    assert_close(kernel.base_values, forest.intercept + worth[frozenset()][0], 1e-9)
    for share in (1, 0.5):
        wanted = random.random((count, count)) < share
        check_interactions(device, case, tour, wanted | wanted.T, values, matrix)


def test_soft_trees_of_random_forests(device):
    for case in cases(device):
        check_soft_tree(device, case)


@pytest.mark.parametrize("classes", [2, 3])
def test_soft_trees_of_votes_with_uncovered_sides(device, classes):
    """Leaves that add up to 1 give one output for nothing."""
    random = np.random.default_rng(classes)
    for shape in ("full", "chain", "any"):
        trees = [grow(random, 40, shape, lambda _: random.integers([4, 6]), classes) for _ in range(2)]
        for tree in trees:
            tree.value[:] = random.dirichlet(np.ones(classes), len(tree.value))
            tree.cover[random.choice(tree.left[tree.left != LEAF], 10)] = 0
        check_soft_tree(device, Case(random, trees, 4, classes, 6, 50, averaged=True))


@pytest.mark.parametrize("most_pruned", [0, 1 << 21])
def test_soft_trees_of_pure_leaves(device, monkeypatch, most_pruned):
    """Most subtrees lack most classes, and one class is in no leaf. Without room, only some classes are pruned."""
    monkeypatch.setattr("gpuxai.kernels.softtree_tables.MOST_PRUNED_SPLITS", most_pruned)
    random = np.random.default_rng(0)
    for shape in ("full", "any"):
        trees = [grow(random, size, shape, lambda _: random.integers([5, 6]), 12) for size in (0, 1, 60, 60)]
        for tree in trees:
            tree.value[:] = np.eye(12)[random.integers(11, size=len(tree.value))]
        case = Case(random, trees, 5, 12, 6, 50, averaged=True)
        layouts = {layout for layout, _ in SoftTree(case.tour)._passes.values()}
        assert len(layouts) == 11 if most_pruned else 2 < len(layouts) < 11
        check_soft_tree(device, case)


def by_leaves(case):
    """SHAP values and interactions of the first output, as a sum of games: one for each leaf.

    A leaf's worth is a product with a factor for each feature on its path, so that the coalitions of each size add
    up to a coefficient of a polynomial.
    """
    rows, features = case.X.shape
    values, matrix = np.zeros((rows, features, 1)), np.zeros((rows, features, features, 1))

    def times(sizes, factor):
        return sizes * factor[0] + np.roll(sizes, 1, axis=0) * factor[1]

    def credit(path, value):
        def mean_worths(first, others):
            """Over the coalitions of `others` with each left out in turn, by Shapley's weights."""
            sizes = np.zeros((len(others), len(others), rows))
            sizes[0] = 1
            for at, feature in enumerate(others):
                sizes = np.where((np.arange(len(others)) == at)[:, None], sizes, times(sizes, path[feature]))
            weights = [1 / (len(others) * math.comb(len(others) - 1, size)) for size in range(len(others))]
            gains = np.array([path[feature][1] - path[feature][0] for feature in others])
            return (first * gains * np.tensordot(weights, sizes, 1)).T

        values[:, list(path), 0] += mean_worths(value, list(path))
        if 0 in path and len(path) > 1:
            others = [feature for feature in path if feature]
            matrix[:, 0, others, 0] += mean_worths(value * (path[0][1] - path[0][0]) / 2, others)

    for tree in case.trees:
        pending = [(0, {})]
        for node, path in pending:
            if tree.left[node] == LEAF:
                credit(path, tree.value[node, 0])
                continue
            children, left = [tree.left[node], tree.right[node]], goes_left(tree, node, case.X)
            share, agrees = path.get(tree.feature[node], (1.0, True))
            for child, taken in zip(children, (left, ~left), strict=True):
                own = share * tree.cover[child] / tree.cover[children].sum(), agrees * taken * 1.0
                pending.append((child, path | {tree.feature[node]: own}))
    matrix[:, :, 0] = matrix[:, 0]
    return values, matrix


@pytest.mark.parametrize("features", [7, 9, 11, 14, 22, 31, 70])
def test_soft_trees_of_long_paths(device, features):
    """Most of the cover and of the rows go all the way down, so that deep splits count. Only pairs with feature 0."""
    random = np.random.default_rng(features)

    def choose(depth):
        return depth if depth < features else random.integers(features), 0

    chain = grow(random, features + 4, "chain", choose, 1)
    trees = [chain, *(grow(random, 25, "any", lambda _: (random.integers(features), 0), 1) for _ in range(2))]
    chain.cover[chain.left != LEAF] = 10
    case = Case(random, trees, features, 1, 1, 6)
    assert case.tour.path_players[0] == features
    for node in np.flatnonzero(chain.left != LEAF)[:features]:
        case.X[:3, chain.feature[node]] = 1 if chain.left[chain.left[node]] == LEAF else -1
    values, matrix = by_leaves(case)
    assert_close(soft_values(device, case, case.tour, None)[1], values, 1e-5)
    wanted = np.zeros((features, features), bool)
    wanted[0] = wanted[:, 0] = True
    check_interactions(device, case, case.tour, wanted, values, matrix)


@pytest.mark.parametrize(
    "splits, shape, expected",
    [(14, "chain", 7), (15, "chain", 7), (30, "chain", 12), (2**15 - 1, "full", 8), (2**17 - 1, "full", 9)],
)
def test_a_tree_takes_fewer_points_only_if_few_leaves_lie_deep(splits, shape, expected):
    """Each level has its own feature, and each leaf the steepest term that its depth allows."""
    random, depths = np.random.default_rng(0), []

    def choose(depth):
        depths.append(depth)
        return depth, 0

    tree = grow(random, splits, shape, choose, 1)
    (points,) = points_for_trees(Tour(Forest([tree], splits, np.zeros(1))))
    of_leaves = np.repeat(depths, 2)[tree.left[1:] == LEAF] + 1
    t, w = np.polynomial.legendre.leggauss(points)
    missed = w / 2 @ ((t[:, None] + 1) / 2) ** (of_leaves - 1) - 1 / of_leaves
    assert points == expected and np.abs(missed).sum() <= np.finfo(np.float32).eps
