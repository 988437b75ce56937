"""The steps of a tour.

A split is visited on the way DOWN and again on the way UP. A TWIG, a split between two leaves,
is visited once, and leaves are not visited. Kernels keep their stacks in *slots*: the root has
slot 1, the children of a split at depth d have slots 2d + 2 and 2d + 3, and slot 0 stands for a
leaf, or for no ancestor.
"""

DOWN, UP, TWIG, FORK = range(4)
FORK_STEPS = 4
"""Kernels may take a FORK, a split between two twigs, in one go. It then stands for its DOWN, the twigs and its UP."""

STEP = 11
OP, FEATURE, PLAYER, CODE, RULE, OPERAND, HERE, LEFT, RIGHT, ECHO, PARTNER = range(STEP)
"""A step's ints.

PLAYER              the split's feature, or the group that it is in
CODE                which of a row's codes it tests, by its RULE and OPERAND: see `splits.py`
HERE, LEFT, RIGHT   the slots of the split and of its children
ECHO                the nearest ancestor with the same player, as 2 × its step + the side taken (1 for right), or -1
PARTNER             the split's other step
"""
