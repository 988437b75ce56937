"""Findings from the curves of single features.

A move is measured against the standard deviation of the predictions, so that one threshold serves a probability,
a rare event's probability and a price.
"""

from collections.abc import Iterator

import numpy as np

from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.dependence import IndividualCurves
from gpuxai.methods.monotonicity import Monotonicity
from gpuxai.methods.picking import strongest
from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import Finding, Unchecked, largest_first
from gpuxai.report.rules.wording import ends, name, number, percent, response

SLIGHT, NOTABLE, MATERIAL, SEVERE = 0.05, 0.1, 0.2, 0.5
"""Moves, in standard deviations of the predictions."""
JUMP_OF_RANGE, JUMP_OF_NEIGHBOURS, JUMP_POINTS, MOST_ROWS_IN_JUMP = 0.25, 3, 5, 0.1
MOST_JUMPS = 3
REVERSAL_OF_RANGE, GAP_OF_RANGE, SEVERE_ROWS = 0.3, 0.1, 0.1


def _scales(evidence: Evidence) -> np.ndarray:
    """Classes share one, so that a class which is hardly ever predicted does not make much of little."""
    spread = evidence.performance.prediction_std
    spread = np.full_like(spread, spread.max()) if evidence.study.model.task.kind == "multiclass" else spread
    # Where the predictions are constant but for rounding, no move is measurable.
    return np.where(spread > 1e-12 * np.abs(evidence.performance.prediction_mean), spread, np.inf)


def _deepest_fall(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Along the last axis, from a point of `before` to a later one of `after`."""
    return (np.maximum.accumulate(before, axis=-1) - after).max(axis=-1, initial=0)


def _sure_moves(curve: IndividualCurves) -> tuple[np.ndarray, np.ndarray]:
    """The PDP's deepest fall and highest rise for each output, less what its intervals allow."""
    assert curve.interval is not None
    low, high = np.moveaxis(curve.interval, -1, 0)
    return _deepest_fall(low, high), _deepest_fall(-high, -low)


def jump(evidence: Evidence) -> Iterator[Finding]:
    """One finding for a feature with a material jump, which names its lesser ones too."""
    scales, found = _scales(evidence), []
    for feature, curve in evidence.dependence.items():
        (grid,), average = curve.grid_values, curve.average
        if curve.categorical[0] or len(grid) < JUMP_POINTS:
            continue
        steps = np.diff(average) * _jumps(curve, scales)
        largest = np.abs(steps).max(axis=1)
        sizes = largest / scales * (largest >= np.maximum(MATERIAL * scales, JUMP_OF_RANGE * np.ptp(average, axis=1)))
        if not sizes.any():
            continue
        # What one class loses another gains. The one that moves furthest from end to end is the easier to read.
        output = int(np.where(sizes >= 0.7 * sizes.max(), np.abs(average[:, -1] - average[:, 0]), -1).argmax())
        moves = [
            "{} from {} to {} between {} and {}".format(
                "up" if steps[output, at] > 0 else "down",
                *ends(*average[output, at : at + 2]),
                *ends(*grid[at : at + 2]),
            )
            for at in np.sort(strongest(np.abs(steps[output]), MOST_JUMPS))
            if steps[output, at]
        ]
        sentence = f"As {name(feature)} grows, {response(evidence, output)} jumps {', and '.join(moves)}."
        step = float(steps[output, np.abs(steps[output]).argmax()])
        found.append((sizes[output], Finding("jump", sentence, step, (feature,), curve.output_names[output])))
    return largest_first(found)


def _jumps(curve: IndividualCurves, scales: np.ndarray) -> np.ndarray:
    """For each output and step, whether it is one."""
    assert curve.interval is not None
    (grid,), (rug,), sizes = curve.grid_values, curve.rug, np.abs(np.diff(curve.average))
    padded = np.pad(sizes, [(0, 0), (2, 2)], constant_values=np.nan)
    neighbours = np.nanmean([padded[:, at : at + sizes.shape[1]] for at in (0, 1, 3, 4)], axis=0)
    low, high = np.moveaxis(curve.interval, -1, 0)
    # On a skewed feature one step of the grid passes many rows, and a smooth curve can climb far in it.
    passed = np.searchsorted(rug, grid[1:], "left") - np.searchsorted(rug, grid[:-1], "right")
    return (
        (sizes >= NOTABLE * scales[:, None])
        & (sizes >= JUMP_OF_NEIGHBOURS * neighbours)
        & ((low[:, 1:] > high[:, :-1]) | (high[:, 1:] < low[:, :-1]))
        & (passed <= MOST_ROWS_IN_JUMP * len(rug))
    )


def _ordered(evidence: Evidence) -> Iterator[tuple[Monotonicity, IndividualCurves]]:
    if evidence.monotonicity is None:
        raise Unchecked(evidence.left_out["monotonicity"])
    return ((own, evidence.dependence[feature]) for feature, own in evidence.monotonicity.items())


def reversal(evidence: Evidence) -> Iterator[Finding]:
    scales, found = _scales(evidence), []
    for breaks, curve in _ordered(evidence):
        sure = np.array(_sure_moves(curve)) / scales
        moving, lesser = sure.max(axis=0) >= MATERIAL, sure.min(axis=0)
        turning = (lesser >= MATERIAL) & (lesser >= REVERSAL_OF_RANGE * sure.max(axis=0))
        # A middle class gains from one neighbour and loses to the other, while those two keep their directions.
        if evidence.study.model.task.kind == "multiclass" and (moving & (lesser < NOTABLE)).any():
            continue
        if (turning := turning & ~breaks.stated).any():
            output = int(np.argmax(lesser * turning))
            line = curve.average[output]
            fall, rise = float(_deepest_fall(line, line)), float(_deepest_fall(-line, -line))
            sentence = (
                f"The effect of {name(curve.key)} changes direction: as it grows, {response(evidence, output)} rises "
                f"by {number(rise)} over one stretch and falls by {number(fall)} over another."
            )
            finding = Finding("reversal", sentence, min(fall, rise), (curve.key,), curve.output_names[output])
            found.append((lesser[output], finding))
    return largest_first(found)


def broken_directions(evidence: Evidence, kind: str) -> Iterator[Finding]:
    """Each stated direction that any row breaks is a "monotonicity" if that is material, and else a "wiggle"."""
    if not evidence.request.directions:
        raise Unchecked("no feature's expected direction was given")
    scales = _scales(evidence)
    for breaks, curve in _ordered(evidence):
        for output in np.flatnonzero(breaks.stated & (breaks.share > 0)).tolist():
            if _is_material(breaks, curve, output, scales[output]) != (kind == "monotonicity"):
                continue
            worst = int(np.argmax(breaks.step_share[output] * breaks.step_size[output]))
            start, end = ends(*breaks.grid_values[0][worst : worst + 2], categorical=curve.categorical[0])
            wrong, goes = ("fall", "falls") if breaks.direction[output] > 0 else ("rise", "rises")
            yield Finding(
                kind,
                f"As {name(curve.key)} grows, {response(evidence, output)} should never {wrong}, but it {goes}"
                f"{' a little' * (kind == 'wiggle')} somewhere for {percent(breaks.share[output])} of the rows. The "
                f"worst step is from {start} to {end}, where {percent(breaks.step_share[output, worst])} of them "
                f"{wrong} by {number(breaks.step_size[output, worst])} on average.",
                float(breaks.share[output]),
                (curve.key,),
                curve.output_names[output],
            )


def _is_material(breaks: Monotonicity, curve: IndividualCurves, output: int, scale: float) -> bool:
    direction = breaks.direction[output]
    line, rows = direction * curve.average[output], direction * curve.individual[output]
    against, along = _deepest_fall(line, line) / scale, _deepest_fall(-line, -line) / scale
    return bool(
        against >= MATERIAL
        or against >= max(along, SLIGHT)
        # The steps reach the tails, which the PDP's grid leaves out.
        or (breaks.step_share[output] * breaks.step_size[output]).max() >= MATERIAL * scale
        # A group of rows can go the wrong way under an average that goes the right way.
        or np.mean(_deepest_fall(rows, rows) >= SEVERE * scale) >= SEVERE_ROWS
    )


def pdp_against_ale(evidence: Evidence) -> Iterator[Finding]:
    scales, found = _scales(evidence), []
    for feature, local in evidence.ale.items():
        if (compared := _side_by_side(evidence.dependence[feature], local)) is None:
            continue
        points, shares, (pdp, ale), slack = compared
        gaps = pdp - ale - ((pdp - ale) @ shares)[:, None]
        sure = (np.abs(gaps) - slack).clip(0) @ shares
        spans = np.ptp(pdp, axis=1), np.ptp(ale, axis=1)
        sizes = sure / scales * (sure >= GAP_OF_RANGE * np.maximum(*spans))
        if sizes[output := int(sizes.argmax())] >= NOTABLE:
            widest = int(np.abs(gaps[output]).argmax())
            gap, (place,) = float(abs(gaps[output, widest])), ends(points[widest], categorical=local.categorical[0])
            sentence = (
                f"PDP and ALE disagree about {name(feature)}: {response(evidence, output)} spans "
                f"{number(spans[0][output])} in the PDP and {number(spans[1][output])} in ALE, and the curves are "
                f"{number(gap)} apart at {place}. ALE is the safer guide, since it stays near real rows."
            )
            found.append((sizes[output], Finding("pdp-ale", sentence, gap, (feature,), local.output_names[output])))
    return largest_first(found)


def _side_by_side(
    curve: IndividualCurves, local: LocalEffects
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray], np.ndarray] | None:
    """ALE's points within the PDP's grid, their shares of the rows, both curves there, and the gap that is no sign."""
    assert local.interval is not None
    (grid,), (points,), slack = curve.grid_values, local.grid_values, np.diff(local.interval)[..., 0] / 2
    if min(len(grid), len(points)) < 2:
        return None
    if local.categorical[0]:
        places = {label: at for at, label in enumerate(grid.tolist())}
        pdp, rows = curve.average[:, [places[label] for label in points.tolist()]], local.counts
        return points, rows / rows.sum(), (pdp, local.effect), slack
    inside = (points >= grid[0]) & (points <= grid[-1])
    points, rows = points[inside], np.convolve(local.counts, [1, 1])[inside]
    if len(points) < 2:
        return None
    # Between two points of its grid, the PDP is known only to lie between their values.
    below = curve.average[:, np.searchsorted(grid, points, "right") - 1]
    above = curve.average[:, np.searchsorted(grid, points, "left")]
    slack = slack[:, inside] + np.abs(above - below) / 2
    return points, rows / rows.sum(), ((above + below) / 2, local.effect[:, inside]), slack
