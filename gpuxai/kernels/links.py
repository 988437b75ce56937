"""Links: from a model's raw outputs to what it predicts."""

from gpuxai.kernels.lanes import Column, as_float32, exp, vectorized, where

IDENTITY, SIGMOID, SOFTMAX, EXP, POSITIVE = range(5)


@vectorized
def apply_link(link: int, outputs: int, margins: Column) -> None:
    """Replace the margins by their responses."""
    if link == SOFTMAX:
        largest = margins[0]
        for k in range(1, outputs):
            largest = where(margins[k] > largest, margins[k], largest)
        total = as_float32(0)
        for k in range(outputs):
            power = exp(margins[k] - largest)
            margins[k] = power
            total += power
        total = 1.0 / total
        for k in range(outputs):
            margins[k] *= total
    elif link != IDENTITY:
        for k in range(outputs):
            margin = margins[k]
            if link == SIGMOID:
                margins[k] = 1.0 / (1.0 + exp(0 - margin))
            elif link == EXP:
                margins[k] = exp(margin)
            else:
                margins[k] = where(margin > 0, 1, 0)
