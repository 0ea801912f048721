"""Reports and progress on a terminal. Names from the user's data are shown as plain text."""

from collections.abc import Sequence
from pathlib import Path

import orjson
import typer
from rich.console import Console
from rich.table import Column, Table

from clickodds.errors import listing, quote
from clickodds.schemas.base import Schema
from clickodds.schemas.models import Published
from clickodds.schemas.report import Inspection, Report


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def listed(whole: Schema, as_json: bool, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if as_json:
        typer.echo(whole.model_dump_json(indent=2))
        return
    # Only the last column wraps, so that an id can be copied whole.
    columns = [Column(heading, no_wrap=True) for heading in headings[:-1]]
    table = Table(*columns, Column(headings[-1], overflow="fold"), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(_printable("" if cell is None else str(cell)) for cell in row))
    _console().print(table if rows else "There are none yet.", soft_wrap=False)


def inspection(found: Inspection, as_json: bool = False) -> None:
    if as_json:
        typer.echo(found.model_dump_json(indent=2))
        return
    console = _console()
    for file in found.files:
        how = file.model_dump(exclude={"name", "digest"}, exclude_defaults=True)
        console.print(
            f"{_printable(file.name)}: {', '.join(f'{name}={value!r}' for name, value in how.items())}"
        )
    rate = (
        ""
        if found.click_rate is None
        else f"; positive {quote(found.positive)}, at a rate of {found.click_rate:.3%}"
    )
    console.print(
        f"{found.rows:,} rows. Label {quote(found.label)} with classes {listing(found.classes)}{rate}.\n"
    )
    shares = found.importance if isinstance(found, Report) else None
    table = Table("column", "type", box=None, pad_edge=False)
    for heading in ("distinct", "missing", "importance" if shares is not None else ""):
        table.add_column(heading, justify="right")
    for column in found.columns:
        note = "unused" if column.unused else f"{shares[column.name]:.0%}" if shares else ""
        table.add_row(
            _printable(column.name), column.type, f"{column.distinct:,}", f"{column.missing:,}", note
        )
    console.print(table)
    for warning in found.warnings:
        console.print(f"Warning: {warning}", style="yellow")


def outcome(
    published: Published, report: Report | None, output: Path | None = None, as_json: bool = False
) -> None:
    """Exits with 3 if the version was held back."""
    if as_json:
        result = published.model_dump() | {"report": report and report.model_dump(mode="json")}
        typer.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2))
    else:
        if report is not None:
            _report(report)
        state = (
            f"Version {published.version} of {quote(published.model)} is "
            f"{'live' if published.promoted else 'not live'}"
        )
        where = f"Written to {output}" if output else state
        _console().print(f"{where}. {published.reason}", style="green" if published.promoted else "red")
    if published.held_back:
        raise typer.Exit(3)


def _report(report: Report) -> None:
    inspection(report)
    console, metrics = _console(), report.metrics
    figures = {
        "log loss": metrics.log_loss,
        "AUC": metrics.auc,
        "accuracy": metrics.accuracy,
        "predicted / observed": metrics.predicted_over_observed,
    }
    rows = "held-out" if report.evaluated_on == "held_out" else "training"
    if report.crosses:
        console.print(f"Crosses: {listing(report.crosses)}")
    console.print(
        f"\nOn {rows} rows: "
        f"{', '.join(f'{name} {value:.4f}' for name, value in figures.items() if value is not None)}"
    )
