"""The `clickodds` command. Each subcommand imports what it needs, so that the others start quickly."""

import atexit
import gc
import os
import sys

import typer
from pydantic import ValidationError

from clickodds.cli import data, models, service, training
from clickodds.errors import ClickoddsError

app = typer.Typer(
    help="Click probabilities from a logistic regression that trains itself on your raw log.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    service.serve,
    service.worker,
    training.train,
    training.inspect,
    data.predict,
    data.plot,
    data.sample,
    models.models,
    models.jobs,
    models.history,
    models.promote,
    models.rollback,
    models.delete,
    models.export,
    models.import_,
    service.token,
    service.warm,
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    # Imports make many objects and little garbage. Collecting as they go, and at exit, is slow.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app()
    except ClickoddsError as error:
        sys.exit(f"Error: {error}")
    except ValidationError as error:
        if error.title != "Settings":
            raise
        sys.exit(
            " ".join(
                f"Error: CLICKODDS_{str(fault['loc'][0]).upper()}: {fault['msg']}."
                for fault in error.errors()
            )
        )
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror or error}{f': {os.fsdecode(error.filename)}' if error.filename else ''}"
        )
    except Exception as error:
        from clickodds.store.trouble import trouble

        if (known := trouble(error)) is None:
            raise
        sys.exit(f"Error: {known}")
