"""From logits to probabilities."""

import math
from typing import Literal

import numpy as np

from clickodds.kernels import Matrix, inline, kernel

Link = Literal["logistic", "softmax", "ovr"]

_LARGEST_LOGIT = 1e300


@inline
def _log_sigmoid(z: float) -> float:
    return min(z, 0.0) - math.log1p(math.exp(-abs(z)))


@kernel
def probabilities(logits: Matrix, one_versus_rest: bool, log: bool) -> Matrix:
    """From outputs x rows to rows x classes. Raises OverflowError(row) for a logit that is not finite."""
    outputs, rows = logits.shape
    out = np.empty((rows, max(outputs, 2)))
    for row in range(rows):
        for k in range(outputs):
            if not abs(logits[k, row]) < _LARGEST_LOGIT:
                raise OverflowError(row)
        z = logits[0, row]
        if outputs == 1 and log:
            out[row, 0], out[row, 1] = _log_sigmoid(-z), _log_sigmoid(z)
        elif outputs == 1:
            small = math.exp(-abs(z))
            out[row, int(z > 0)], out[row, int(z <= 0)] = 1 / (1 + small), small / (1 + small)
        else:
            best, rest = 0, 0.0
            for k in range(outputs):
                out[row, k] = _log_sigmoid(logits[k, row]) if one_versus_rest else logits[k, row]
                best = k if out[row, k] > out[row, best] else best
            top = out[row, best]
            for k in range(outputs):
                share = math.exp(out[row, k] - top)
                out[row, k] = out[row, k] - top if log else share
                rest += share * (k != best)
            for k in range(outputs):
                out[row, k] = out[row, k] - math.log1p(rest) if log else out[row, k] / (1 + rest)
    return out
