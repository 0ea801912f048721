"""Moves that barely change a logit, because an integer's values offset its line and steps.

Let M give each value's share of those terms. With curvature d and ridge q, a value takes back
d / (d + q) of their move, and the Hessian along such moves is M' diag(d q / (d + q)) M plus their ridge.
The block sees few of the values, so it takes these moves for stiff ones. The difference is added to it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from clickodds.kernels import Floats, Ints
from clickodds.solvers.design import Design


@dataclass(frozen=True, eq=False)
class Offsetting:
    """For one output."""

    values: Ints
    terms: Ints
    entries: Any  # values x terms, where one step stands for the earlier ones
    earlier: Any  # terms x terms, which writes those out
    taken_back: Floats
    factors: list[Any]  # of that Hessian, and of what the block takes it for

    @classmethod
    def of(cls, design: Design, diagonal: Floats, ridge: Floats, in_block: Ints) -> "Offsetting":
        assert design.implied is not None
        values, entries = design.implied.compact
        last = int(entries.indices.max()) + 1
        earlier = design.earlier_steps[:last, :last] + sparse.eye_array(last, format="csr")
        terms = np.unique(earlier[np.unique(entries.indices)].indices)
        entries, earlier = entries[:, terms], earlier[terms][:, terms]

        def factor(curvature: Floats) -> Any:
            hessian = earlier.T @ (entries.T * curvature @ entries) @ earlier
            # The last term keeps it regular where the ridge is lost in rounding.
            return splu(
                (hessian + sparse.diags_array(ridge[terms] + 1e-12 * (1 + hessian.diagonal()))).tocsc()
            )

        taken_back = diagonal[values] / (diagonal[values] + ridge[values] + 1e-290)
        soft = taken_back * ridge[values]
        stiff = np.where(np.isin(values, in_block), soft, diagonal[values])
        return cls(values, terms, entries, earlier, taken_back, [factor(soft), factor(stiff)])

    def add(self, vector: Floats, out: Floats) -> None:
        """Add the Newton step among these moves, for the gradient `vector`."""
        pull = vector[self.terms] - self.earlier.T @ (
            self.entries.T @ (self.taken_back * vector[self.values])
        )
        move = self.factors[0].solve(pull) - self.factors[1].solve(pull)
        out[self.terms] += move
        out[self.values] -= self.taken_back * (self.entries @ (self.earlier @ move))
