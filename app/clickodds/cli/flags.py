"""A command-line flag for each training option, made from the options' one definition."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from clickodds.schemas import options as schemas
from clickodds.schemas.option_text import REPEATED, from_text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Number = Annotated[
    int | None, typer.Option("--version", min=1, max=2**31 - 1, help="Default: the live version.")
]

_PANELS: dict[type[schemas.Options], str] = {
    schemas.RunOptions: "Run",
    schemas.RoleOptions: "Columns",
    schemas.FitOptions: "Model",
    schemas.ReadOptions: "Reading",
    schemas.UploadOptions: "Options",
}


def with_flags(kind: type[schemas.Options]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `options` parameter by the flags of `kind`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def flagged(**arguments: Any) -> None:
            given = {name: arguments.pop(name.lower()) for name in kind.model_fields}
            texts = {
                name: value if isinstance(value, list) else [str(value)]
                for name, value in given.items()
                if value is not None
            }
            command(**arguments, options=from_text(kind, texts))

        own = [
            parameter
            for name, parameter in inspect.signature(command).parameters.items()
            if name != "options"
        ]
        parameters = [*own, *(_flag(kind, name) for name in kind.model_fields)]
        flagged.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        flagged.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return flagged

    return decorate


def _flag(kind: type[schemas.Options], name: str) -> inspect.Parameter:
    field, flag = kind.model_fields[name], f"--{name.replace('_', '-')}"
    members = [field.annotation, *get_args(field.annotation)]
    choices = next(
        (get_args(member) for member in members if get_origin(member) is Literal and name != "class_weight"),
        None,
    )
    listed = f" One of: {' '.join(choices)}" if choices else ""
    switch = field.annotation in (bool, bool | None)
    option = typer.Option(
        f"{flag}/--no-{flag[2:]}" if switch else flag,
        help=f"{field.description}{' Repeatable.' * (name in REPEATED)}{listed}",
        metavar=None if switch else "VALUE",
        show_default=False if field.default in (None, [], {}) else str(field.default).lower(),
        rich_help_panel=next(panel for group, panel in _PANELS.items() if name in group.model_fields),
    )
    annotation: Any = bool if switch else list[str] if name in REPEATED else str
    return inspect.Parameter(
        name.lower(),
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[annotation | None, option],
    )
