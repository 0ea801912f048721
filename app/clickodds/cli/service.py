"""Commands about the service itself."""

import logging
import os
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from clickodds import logs
from clickodds.settings import Settings


def serve(
    host: Annotated[str, typer.Option(help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Scoring processes.")] = 1,
    artifact: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Serve this one artifact, read-only.")
    ] = None,
    no_trainer: Annotated[
        bool, typer.Option("--no-trainer", help="Accept jobs, and leave them to `clickodds worker`.")
    ] = False,
) -> None:
    """Serve over HTTP, and run training jobs."""
    import uvicorn

    if artifact is not None:
        os.environ["CLICKODDS_ARTIFACT"] = str(artifact.absolute())
    if no_trainer:
        os.environ["CLICKODDS_TRAINER"] = "false"
    settings = Settings()
    logs.configure()
    logging.getLogger("clickodds").info(
        f"Try it at http://{host}:{port}/console. For the admin token, run: {sys.argv[0]} token"
    )
    uvicorn.run(
        "clickodds.api.asgi:app",
        host=host,
        port=port,
        workers=workers,
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_graceful_shutdown=8,
        timeout_worker_healthcheck=60,
        log_config=logs.UVICORN,
        server_header=False,
        proxy_headers=False,
        ws="none",
    )


def worker() -> None:
    """Run training jobs, and serve nothing. Each worker trains one job at a time."""
    from clickodds.jobs.supervisor import Supervisor
    from clickodds.store.state import State

    logs.configure()
    settings, stopping = Settings(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with closing(State.open(settings)) as state:
        (supervisor := Supervisor(settings, state, separate=True)).start()
        logging.getLogger("clickodds").info("Waiting for jobs.")
        stopping.wait()
        supervisor.stop()


def token() -> None:
    """Print the admin token."""
    from clickodds.store.token import admin_token

    typer.echo(admin_token(Settings()))


def warm() -> None:
    """Compile the numeric kernels now, so that the first start and the first job do not have to."""
    import clickodds.api.application
    import clickodds.jobs.runner  # noqa: F401
