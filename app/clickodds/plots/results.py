"""Plots of what the report holds, and of the largest coefficients."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from clickodds.model.coefficients import Coefficients
from clickodds.model.version import Version
from clickodds.plots.text import caption, ink
from clickodds.schemas.models import Coefficient
from clickodds.schemas.report import Report

_BARS = 20
_MOST_CURVES = 8


def _report(version: Version) -> Report:
    assert version.record.report is not None
    return version.record.report


def _rows(report: Report) -> str:
    return "held-out rows" if report.evaluated_on == "held_out" else "training rows"


def path(figure: Figure, version: Version) -> None:
    report = _report(version)
    top, bottom = figure.subplots(2, sharex=True)
    for axes, field, colour in ((top, "accuracy", "C0"), (bottom, "log_loss", "C1")):
        axes.semilogx(
            [point.C for point in report.path],
            [getattr(point, field) for point in report.path],
            ".-",
            color=colour,
        )
        axes.axvline(report.C or 1, color="#888888", linestyle="--", label=f"chosen: C = {report.C:.3g}")
        axes.set_ylabel(field.replace("_", " "))
    bottom.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    bottom.xaxis.set_minor_formatter(NullFormatter())
    bottom.set_xlabel("C (a larger C is a weaker penalty)")
    bottom.legend()
    top.set_title("Validation score against C")


def history(figure: Figure, version: Version) -> None:
    epochs, panels = _report(version).history, figure.subplots(3, sharex=True)
    figure.set_figheight(6.5)
    for axes, field, name in zip(
        panels, ("loss", "accuracy", "auc"), ("log loss", "accuracy", "AUC"), strict=True
    ):
        for prefix, label in (("", "training"), ("val_", "validation")):
            values = [getattr(epoch, prefix + field) for epoch in epochs]
            if None not in values:
                axes.plot(
                    [epoch.epoch for epoch in epochs], values, ".-" if len(epochs) <= 50 else "-", label=label
                )
        axes.set_ylabel(name)
        axes.ticklabel_format(useOffset=False)
    panels[0].set_title(f"Training curves ({_report(version).convergence.solver})")
    panels[0].legend()
    panels[-1].set_xlabel("epoch")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))


def roc(figure: Figure, version: Version) -> None:
    assert version.record.charts is not None
    report, curves, axes = _report(version), version.record.charts.roc, figure.subplots()
    figure.set_figwidth(5.6)
    for curve, label in list(zip(curves, report.classes[-len(curves) :], strict=True))[:_MOST_CURVES]:
        if curve:
            axes.plot(
                *np.transpose(curve),
                label=f"{caption(label, 20)} against the rest" if len(curves) > 1 else "model",
            )
    axes.plot([0, 1], [0, 1], color="#888888", linestyle=":", label="chance")
    axes.set(
        title=f"ROC on {_rows(report)}: AUC {report.metrics.auc:.3f}",
        xlabel="false positive rate",
        ylabel="true positive rate",
    )
    axes.legend(loc="lower right")


def calibration(figure: Figure, version: Version) -> None:
    report, axes = _report(version), figure.subplots()
    figure.set_figwidth(5.6)
    predicted, observed = np.transpose(
        [(part.predicted, part.observed) for part in report.metrics.reliability]
    )
    top = min(1.0, 1.1 * max(*predicted, *observed))
    axes.plot([0, top], [0, top], color="#888888", linestyle=":", label="perfect")
    axes.plot(predicted, observed, "o-", label="model, in bins of equal weight")
    binary = report.positive is not None
    axes.set_xlabel("predicted probability" if binary else "probability of the predicted class")
    axes.set_ylabel("observed rate" if binary else "share predicted correctly")
    axes.set_title(f"Calibration on {_rows(report)}")
    axes.legend(loc="upper left")


def coefficients(figure: Figure, version: Version) -> None:
    largest, axes = Coefficients(version).largest(_BARS), figure.subplots()
    many = len(version.model.weights) > 1
    figure.set_figheight(1.4 + 0.25 * max(4, len(largest)))
    values = [value for _, value in largest]
    bars = axes.barh(range(len(values)), values, color=["C1" if value > 0 else "C0" for value in values])
    axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=8)
    axes.set_yticks(range(len(values)), [_name(coefficient, many) for coefficient, _ in largest])
    scaled = any(term.scale != 1 for term in version.model.encoder.terms)
    axes.set(
        title="Largest coefficients",
        xlabel=f"effect on the logit{' (numbers: per standard deviation)' * scaled}",
    )
    axes.use_sticky_edges = False
    axes.margins(x=0.15, y=0.02)
    axes.invert_yaxis()
    axes.axvline(0, color=ink(), linewidth=0.8)
    axes.grid(axis="y", visible=False)


def _name(coefficient: Coefficient, with_class: bool) -> str:
    feature, level = caption(coefficient.feature, 24), caption(coefficient.level or "missing", 24)
    spellings = {
        "linear": feature,
        "log": f"log {feature}",
        "missing": f"{feature} missing",
        "steps": f"{feature} {level}",
    }
    name = spellings.get(coefficient.term, f"{feature} = {level}")
    return f"{name} → {caption(coefficient.class_, 14)}" if with_class else name
