"""Splits as tests of integer codes.

A value is encoded once, as its rank among the model's cuts on its feature, with 0 for missing.
A split is then two ints, a rule and an operand:

    MISSING_LEFT, MISSING_RIGHT   left where code + rule is below the operand, in int32: the second rule
                                  wraps every code but 0 around to the lowest ints
    ONE_WORD                      left where the code's bit is set in the operand
    MANY_WORDS                    the same, in the bitset that starts at the operand

Kernels keep each of a row's codes twice, the second time with MISSING_RIGHT added, so that a test is one comparison.
"""

import numpy as np

from gpuxai.kernels.bins import Bins
from gpuxai.kernels.forest import LEAF, Forest
from gpuxai.kernels.lanes import Column, Lanes, Mask, Table, has_bit, vectorized, wrapped_sum
from gpuxai.kernels.steps import CODE, OPERAND, RULE

MISSING_LEFT, MISSING_RIGHT, ONE_WORD, MANY_WORDS = 0, 2**31 - 1, -1, -2


@vectorized
def copy_codes(features: int, given: Column, codes: Column) -> None:
    for feature in range(features):
        codes[feature] = given[feature]
        codes[features + feature] = wrapped_sum(given[feature], MISSING_RIGHT)


@vectorized
def goes_left(code: Lanes, rule: int, operand: int, bitsets: Table) -> Mask:
    if rule >= 0:
        return code < operand
    if rule == ONE_WORD:
        return has_bit(operand, code)
    return has_bit(bitsets[operand + (code >> 5)], code & 31)


@vectorized
def goes_left_at(steps: Table, at: int, bitsets: Table, codes: Column) -> Mask:
    """At the step whose ints start there."""
    return goes_left(codes[steps[at + CODE]], steps[at + RULE], steps[at + OPERAND], bitsets)


@vectorized
def is_below_at(steps: Table, at: int, codes: Column) -> Mask:
    """The same, for a split that is known to have a threshold."""
    return codes[steps[at + CODE]] < steps[at + OPERAND]


def encode_splits(forest: Forest) -> tuple[Bins, np.ndarray, np.ndarray, np.ndarray]:
    """The bins that encode rows, each node's `rule` and `operand`, and the bitsets."""
    rule = np.where(forest.missing_left, MISSING_LEFT, MISSING_RIGHT).astype(np.int32)
    operand = np.zeros_like(rule)
    numeric = forest.left != LEAF
    set_cuts: list[list[np.ndarray]] = [[] for _ in range(forest.features)]
    for splits in forest.set_splits:
        numeric[splits.nodes] = False
        set_cuts[forest.feature[splits.nodes[0]]].append(splits.cuts)

    nodes = np.flatnonzero(numeric)
    nodes = nodes[np.argsort(forest.feature[nodes], kind="stable")]
    cuts = []
    for feature, own in enumerate(np.split(nodes, np.searchsorted(forest.feature[nodes], range(1, forest.features)))):
        thresholds = forest.threshold[own]
        cuts.append(np.unique(np.concatenate([thresholds[thresholds < np.inf], *set_cuts[feature]])))
        operand[own] = (np.searchsorted(cuts[-1], thresholds) + 2 + rule[own]).astype(np.int32)

    bitsets, stored = [np.empty(0, np.int32)], 0
    for nodes, own_cuts, left in forest.set_splits:
        rank_of_code = np.append(0, np.searchsorted(own_cuts, cuts[forest.feature[nodes[0]]], side="right"))
        words = _pack(np.column_stack([forest.missing_left[nodes], left[:, rank_of_code]]))
        if words.shape[1] == 1:
            rule[nodes], operand[nodes] = ONE_WORD, words[:, 0]
        else:
            rule[nodes], operand[nodes] = MANY_WORDS, stored + words.shape[1] * np.arange(len(nodes))
            bitsets.append(words.ravel())
            stored += words.size
    return Bins(cuts), rule, operand, np.concatenate(bitsets)


def _pack(bits: np.ndarray) -> np.ndarray:
    whole = np.zeros((len(bits), -(-bits.shape[1] // 32) * 32), bool)
    whole[:, : bits.shape[1]] = bits
    return np.packbits(whole, axis=1, bitorder="little").view("<i4")
