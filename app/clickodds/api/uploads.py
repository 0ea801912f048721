"""Receive labelled data and options, as a multipart form or as JSON, straight into a folder."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
from anyio import to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from clickodds.api.bodies import chunks, pour
from clickodds.api.forms import Form
from clickodds.api.helper_process import LARGE_JSON, elsewhere
from clickodds.errors import InvalidInput
from clickodds.schemas.option_text import OptionsT, from_text, validated
from clickodds.schemas.options import UploadOptions
from clickodds.settings import Settings
from clickodds.store.queue import Upload

_HOW = (
    "Send the data as a multipart field named `file` (curl -F file=@clicks.csv), "
    "or as JSON with `instances` and `labels`."
)
_HOW_ARTIFACT = (
    "Send the zip file as a multipart field named `file` (curl -F file=@model.zip), or as the body."
)


async def receive(
    request: Request, folder: Path, kind: type[OptionsT], settings: Settings
) -> tuple[list[Upload], OptionsT]:
    """Options may also come in the query string."""
    fields = _query(request, besides="dry_run" if "mode" in kind.model_fields else None)
    if (files := await _form(request, folder, fields, settings, _HOW)) is not None:
        options = from_text(kind, fields, "body")
    else:
        path = await _whole_body(request, folder, settings, "max_json_size")
        size, options = path.stat().st_size, from_text(kind, fields, "query")
        read = elsewhere if size > LARGE_JSON else to_thread.run_sync
        given, has_rows = await read(_options_of, path) if size else ({}, False)
        options = validated(kind, options.model_dump(exclude_unset=True) | given, "body")
        files = [Upload(path, "instances")] if has_rows else []
    if not files and not getattr(options, "source", None):
        raise InvalidInput.at(
            "body", "file", msg=f"There is no file, and there are no rows. {_HOW}", type="missing"
        )
    return files, options


async def receive_artifact(request: Request, folder: Path, settings: Settings) -> tuple[Path, UploadOptions]:
    """As the one file of a form, or as the whole body."""
    fields = _query(request)
    files = await _form(request, folder, fields, settings, _HOW_ARTIFACT)
    if files is not None and len(files) != 1:
        raise InvalidInput.at("body", "file", msg=f"Send one artifact. {_HOW_ARTIFACT}")
    options = from_text(UploadOptions, fields, "body")
    return files[0].path if files else await _whole_body(
        request, folder, settings, "max_upload_size"
    ), options


def _query(request: Request, besides: str | None = None) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = defaultdict(list)
    for name, value in request.query_params.multi_items():
        if name != besides:
            fields[name].append(value)
    return fields


async def _whole_body(request: Request, folder: Path, settings: Settings, limit: str) -> Path:
    with (path := folder / "body").open("wb") as file:
        await pour(chunks(request.scope, request.receive, settings, limit), file.write)
    return path


async def _form(
    request: Request, folder: Path, fields: dict[str, list[str]], settings: Settings, how: str
) -> list[Upload] | None:
    """None if the body is not a form. Its other fields are added to `fields`."""
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    if media_type != b"multipart/form-data":
        return None
    try:
        with ExitStack() as opened:
            form = Form(parameters.get(b"boundary", b""), folder, opened, how)
            await pour(chunks(request.scope, request.receive, settings, "max_upload_size"), form.write)
    except FormParserError as error:
        raise InvalidInput.at("body", msg=f"The multipart form is broken: {error}") from None
    if not form.ended:
        raise InvalidInput.at("body", msg="The multipart form is cut short: its closing boundary is missing.")
    for name, value in form.fields:
        fields[name].append(value)
    return form.files


def _options_of(path: Path) -> tuple[dict[str, Any], bool]:
    """Also whether there are rows. Those are left for the reader, which passes over the options."""
    try:
        parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        data = {name: parts.pop(name) for name in ("instances", "labels") if name in parts}
        given = {name: msgspec.json.decode(raw) for name, raw in parts.items()}
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise InvalidInput.at(
            "body", msg=f"The body is not a JSON object ({error}). {_HOW}", type="json_invalid"
        ) from None
    counts = {name: _length(name, raw) for name, raw in data.items()}
    if not counts.get("instances"):
        return given, False
    if counts.get("labels", counts["instances"]) != counts["instances"]:
        raise InvalidInput.at(
            "body",
            "labels",
            msg=f"There are {counts['labels']:,} labels for {counts['instances']:,} instances. "
            "Give one each.",
        )
    return given, True


def _length(name: str, raw: msgspec.Raw) -> int:
    try:
        return len(msgspec.json.decode(raw, type=list[msgspec.Raw]))
    except msgspec.MsgspecError:
        raise InvalidInput.at(
            "body", name, msg=f"`{name}` must be a list, with one entry for each row.", type="list_type"
        ) from None
