"""The rows by class, with the fitted curve for one feature or the decision boundary for two."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from clickodds.features.cells import Batch
from clickodds.kernels import Floats, Matrix
from clickodds.model.model import Model
from clickodds.model.version import Version
from clickodds.plots.text import caption, ink
from clickodds.schemas.report import Scatter

_GRID = 300
_MOST_LEGEND_CLASSES = 8


def draw(figure: Figure, version: Version) -> None:
    scatter, model, axes = (
        version.record.charts.scatter if version.record.charts else None,
        version.model,
        figure.subplots(),
    )
    assert scatter is not None
    points, labels = np.array(scatter.points), np.array(scatter.labels)
    if len(scatter.features) == 1:
        _curves(axes, model, scatter, _axis(points[:, 0]))
        # With more than two classes, each gets its own row of marks below the curves.
        heights = labels if model.link == "logistic" else -0.05 - 0.04 * labels
        points = np.column_stack([points, heights])
    else:
        _regions(axes, model, scatter, _axis(points[:, 0]), _axis(points[:, 1]))
    held_out = np.array(scatter.held_out)
    size, alpha = (36, 0.9) if len(points) < 300 else (14, 0.5)
    for k, label in enumerate(model.signature.classes):
        for part, marked, marker, edge in (
            ("train", ~held_out, "o", "none"),
            ("test", held_out, "^", ink()),
        ):
            shown = points[marked & (labels == k)]
            name = f"{caption(label, 20)} ({part})" if held_out.any() else caption(label, 20)
            if len(shown):
                axes.scatter(
                    shown[:, 0],
                    shown[:, 1],
                    s=size,
                    color=f"C{k}",
                    marker=marker,
                    edgecolors=edge,
                    linewidths=0.6,
                    alpha=alpha,
                    zorder=3,
                    label=name if k < _MOST_LEGEND_CLASSES else None,
                )
    axes.set_xlabel(caption(scatter.features[0]))
    figure.legend(title=caption(model.signature.label, 20), loc="outside right upper", frameon=False)


def _axis(values: Floats) -> Floats:
    margin = 0.06 * (float(np.ptp(values)) or 1.0)
    return np.linspace(values.min() - margin, values.max() + margin, _GRID)


def _probabilities(model: Model, scatter: Scatter, *values: Floats) -> Matrix:
    cells = np.zeros((len(values[0]), len(model.signature.features)))
    cells[:, [model.signature.names.index(name) for name in scatter.features]] = np.column_stack(values)
    return model.probabilities(Batch(cells.view(np.uint64)))


def _curves(axes: Axes, model: Model, scatter: Scatter, x: Floats) -> None:
    probabilities = _probabilities(model, scatter, x)
    if model.link == "logistic":
        axes.plot(x, probabilities[:, 1], color=ink(), label="fitted")
        axes.set_ylabel(
            f"probability that {caption(model.signature.label)} is {caption(model.signature.classes[1])}"
        )
    else:
        axes.plot(x, probabilities)
        axes.set_ylabel("probability")
    axes.set(title="Data and fitted probability", yticks=np.linspace(0, 1, 5))


def _regions(axes: Axes, model: Model, scatter: Scatter, x: Floats, y: Floats) -> None:
    probabilities = _probabilities(model, scatter, *(side.ravel() for side in np.meshgrid(x, y)))
    count = probabilities.shape[1]
    colours = ListedColormap([f"C{k}" for k in range(count)])
    predicted = model.decide(probabilities).reshape(_GRID, _GRID)
    axes.imshow(
        predicted,
        colours,
        vmin=0,
        vmax=count - 1,
        alpha=0.13,
        origin="lower",
        aspect="auto",
        extent=(x[0], x[-1], y[0], y[-1]),
    )
    for k in np.unique(predicted)[1:]:
        lead = probabilities[:, k] - np.delete(probabilities, k, axis=1).max(axis=1)
        axes.contour(x, y, lead.reshape(_GRID, _GRID), [0], colors=ink(), linewidths=1.2)
    axes.set(title="Data and decision boundary", ylabel=caption(scatter.features[1]))
