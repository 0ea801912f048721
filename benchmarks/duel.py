"""Time to a relative gap from the best objective, each solver at the loosest tolerance that gets there."""

import json
import select
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from benchmarks.harness import PEERS, WORK, best_of, table, times
from clickodds.solvers import auto
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Control, Problem
from tests.support.peers import peer_python

_TOLERANCES = 10 ** np.arange(2, -10, -0.25)
# A method is dropped once a fit takes this many times the best peer's time.
_PATIENCE = 2.5
_LONGEST = 15


@dataclass
class Duel:
    title: str
    design: Design
    y: np.ndarray
    gap: float
    C: float = 1.0
    l1_ratio: float = 0.0

    def __post_init__(self):
        self.X = self.design.to_scipy()
        self.best = self.objective(self.ours(1e-7))

    def objective(self, weights):
        """Written apart from the solver's own, in plain NumPy."""
        z = self.X @ weights[:, 1:].T + weights[:, 0]
        z = np.column_stack([np.zeros(len(z)), z]) if len(weights) == 1 else z
        penalty = (
            self.l1_ratio * np.abs(weights[:, 1:]).sum()
            + (1 - self.l1_ratio) / 2 * (weights[:, 1:] ** 2).sum()
        )
        return (logsumexp(z, axis=1) - z[np.arange(len(z)), self.y]).sum() + penalty / self.C

    def gap_of(self, weights):
        gap = self.objective(weights) / self.best - 1
        assert not gap < -1e-9, "A peer beat what we took for the optimum."
        return gap

    def ours(self, tol=Control.tol):
        strength, classes = np.append(0.0, np.full(self.design.width - 1, 1 / self.C)), self.y.max() + 1
        penalties = strength * (1 - self.l1_ratio), strength * self.l1_ratio if self.l1_ratio else None
        problem = Problem(
            self.design,
            self.y.astype(np.uint32),
            np.ones(len(self.y)),
            1 if classes == 2 else classes,
            *penalties,
        )
        return auto.solve(problem, None, Control(tol)).weights

    def sweep(self, fit):
        """Tighten by decades, then loosen by quarters of one. `fit` gives None if it runs out of time."""
        for i in range(4, len(_TOLERANCES), 4):
            if (result := fit(_TOLERANCES[i])) is None or self.gap_of(result[1]) <= self.gap:
                break
        else:
            return None
        for tol in _TOLERANCES[i - 3 : i + (result is not None)]:
            if (result := fit(tol)) is None:
                break
            if self.gap_of(result[1]) <= self.gap:
                return min(
                    result[0],
                    *(again[0] for _ in range(2 * (result[0] < 2)) if (again := fit(tol))),
                    _LONGEST,
                )
        return None

    @contextmanager
    def _peer(self, peer, method, folder, limit):
        command, processes = [peer_python(peer), PEERS / "fit.py", peer, method, folder], []

        def fit(tol):
            if not processes or processes[-1].poll() is not None:
                processes.append(
                    subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
                )
                assert processes[-1].stdout.readline() == b"ready\n", f"{peer} did not start."
            process = processes[-1]
            process.stdin.write(b"%r\n" % float(tol))
            if select.select([process.stdout], [], [], limit)[0]:
                return float(process.stdout.readline()), np.load(folder / "weights.npy")
            process.kill()
            process.wait()
            return None

        try:
            yield fit
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def run(self, peers):
        """`peers` are pairs of a peer and a method, the likely fastest first."""
        (default, weights), swept = (
            best_of(self.ours),
            self.sweep(lambda tol: best_of(lambda: self.ours(tol), 1)),
        )
        assert self.gap_of(weights) <= self.gap
        swept, results, limit = min(swept, default), [], _LONGEST
        with TemporaryDirectory(dir=WORK) as name:
            folder = Path(name)
            sparse.save_npz(folder / "X", self.X, compressed=False) if sparse.issparse(self.X) else np.save(
                folder / "X", self.X
            )
            np.save(folder / "y", self.y)
            (folder / "settings.json").write_text(json.dumps({"C": self.C, "l1_ratio": self.l1_ratio}))
            for peer, method in peers:
                with self._peer(peer, method, folder, limit) as fit:
                    seconds = self.sweep(fit)
                results.append(
                    [
                        f"{peer}, {method}",
                        *(
                            [seconds, times(seconds / swept), times(seconds / default)]
                            if seconds
                            else [f"not within {limit:.2g}", "", ""]
                        ),
                    ]
                )
                limit = min(limit, max(0.5, _PATIENCE * (seconds or limit)))
        results.sort(key=lambda row: row[1] if isinstance(row[1], float) else np.inf)
        ours = [
            ["clickodds, tolerance swept", swept, "", ""],
            [f"clickodds, default tolerance (gap {max(self.gap_of(weights), 0):.0e})", default, "", ""],
        ]
        table(
            f"{self.title}, to a gap of {self.gap:g}",
            ["", "seconds", "our lead, swept", "our lead, default"],
            ours + results,
        )
