import numpy as np
from scipy import sparse

from clickodds.solvers.design import Design
from clickodds.solvers.objective import Problem


def make(
    seed=0, rows=300, numbers=3, levels=(4, 30), classes=2, steps=0, amounts=False, weighted=True, scales=1.0
):
    """A problem with ridge 1, and its matrix written out in full, less the intercept's column."""
    random = np.random.default_rng(seed)
    dense = random.normal(size=(rows, numbers))
    sizes = [steps, *levels] if steps else list(levels)
    starts = 1 + numbers + np.cumsum([0, *sizes])
    codes = np.array(
        [
            start + (random.random(rows) ** 3 * size).astype(int)
            for start, size in zip(starts, sizes, strict=False)
        ],
        np.uint32,
    ).T.reshape(rows, len(sizes))
    values = random.uniform(0.5, 2, codes.shape) if amounts else np.ones(codes.shape)
    indptr, width = np.arange(rows + 1) * len(sizes), int(starts[-1])
    right = sparse.csr_array(
        (values.ravel(), codes.ravel().astype(np.int32), indptr.astype(np.int32)), shape=(rows, width)
    )[:, 1 + numbers :]
    if steps:
        right = right @ sparse.block_diag([np.tril(np.ones((steps, steps))), sparse.eye_array(sum(levels))])
    signal = sparse.hstack([dense, right]) @ random.normal(0, 0.5, (width - 1, classes))
    labels = (signal + random.gumbel(size=signal.shape)).argmax(axis=1).astype(np.uint32)
    labels[:classes] = range(classes)
    dense = dense * scales
    runs = (slice(int(starts[0]), int(starts[1])),) if steps else ()
    design = Design(dense, indptr, codes.ravel(), width, values.ravel() if amounts else np.empty(0), runs)
    weight = random.uniform(0.2, 3, rows) if weighted else np.ones(rows)
    problem = Problem(
        design, labels, weight, 1 if classes == 2 else classes, np.append(0.0, np.ones(width - 1))
    )
    return problem, sparse.hstack([dense, right], format="csr")
