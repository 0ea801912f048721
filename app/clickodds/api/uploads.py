"""Receive labelled data and options, as a multipart form or as JSON, straight into a folder."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
from anyio import to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from clickodds.api.bodies import chunks
from clickodds.api.helper_process import LARGE_JSON, elsewhere
from clickodds.errors import InvalidInput, quote
from clickodds.schemas.option_text import OptionsT, from_text, validated
from clickodds.settings import Settings
from clickodds.store.queue import Upload

_MOST_FILES = 1_000
_FORM_LIMITS = {
    "MAX_FIELDS": 10_000,
    "MAX_FIELD_SIZE": 100_000,
    "MAX_MEMORY_FILE_SIZE": 0,
    "UPLOAD_DELETE_TMP": False,
}
_HOW = (
    "Send the data as a multipart field named `file` (curl -F file=@clicks.csv), "
    "or as JSON with `instances` and `labels`."
)


async def receive(
    request: Request, folder: Path, kind: type[OptionsT], settings: Settings
) -> tuple[list[Upload], OptionsT]:
    """Options may also come in the query string."""
    fields: dict[str, list[str]] = defaultdict(list)
    for name, value in request.query_params.multi_items():
        if name != "dry_run" or "mode" not in kind.model_fields:
            fields[name].append(value)
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    if media_type == b"multipart/form-data":
        files = await _form(request, folder, parameters.get(b"boundary"), fields, settings)
        return files, from_text(kind, fields, "body")
    with (path := folder / "body.json").open("wb") as file:
        async for chunk in chunks(request.scope, request.receive, settings, "max_json_size"):
            await to_thread.run_sync(file.write, chunk)
    upload = Upload(path, "instances")
    given = await (
        elsewhere(_options_of, path)
        if path.stat().st_size > LARGE_JSON
        else to_thread.run_sync(_options_of, path)
    )
    return [upload], validated(
        kind, from_text(kind, fields, "query").model_dump(exclude_unset=True) | given, "body"
    )


async def _form(
    request: Request, folder: Path, boundary: bytes | None, fields: dict[str, list[str]], settings: Settings
) -> list[Upload]:
    files: list[Upload] = []
    ended = []

    def on_field(field: Field) -> None:
        name = (field.field_name or b"").decode(errors="replace")
        if name == "file" and field.value:
            raise InvalidInput.at("body", "file", msg=f"`file` came as text, not as a file. {_HOW}")
        fields[name].append((field.value or b"").decode(errors="replace"))

    def on_file(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        if file.field_name != b"file":
            raise InvalidInput.at(
                "body",
                "file",
                msg="A file came in the field "
                f"{quote((file.field_name or b'').decode(errors='replace'))}. {_HOW}",
            )
        if len(files) == _MOST_FILES:
            raise InvalidInput.at("body", "file", msg=f"One request takes at most {_MOST_FILES:,} files.")
        name = (file.file_name or b"file").decode(errors="replace")[-200:]
        if file.file_name or file.size:
            files.append(Upload(Path(os.fsdecode(file.actual_file_name or b"")), name))

    try:
        parser = FormParser(
            "multipart/form-data",
            on_field,
            on_file,
            lambda: ended.append(True),
            boundary,
            config={"UPLOAD_DIR": str(folder), **_FORM_LIMITS},
        )
        async for chunk in chunks(request.scope, request.receive, settings, "max_upload_size"):
            await to_thread.run_sync(parser.write, chunk)
    except FormParserError as error:
        raise InvalidInput.at("body", msg=f"The multipart form is broken: {error}") from None
    if not ended:
        raise InvalidInput.at("body", msg="The multipart form is cut short: its closing boundary is missing.")
    if not files:
        raise InvalidInput.at("body", "file", msg=f"There is no file. {_HOW}", type="missing")
    return files


def _options_of(path: Path) -> dict[str, Any]:
    """Check the body's outline. Its rows are left for the reader, which passes over the options."""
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
        raise InvalidInput.at("body", "instances", msg=f"There are no rows. {_HOW}", type="missing")
    if counts.get("labels", counts["instances"]) != counts["instances"]:
        raise InvalidInput.at(
            "body",
            "labels",
            msg=f"There are {counts['labels']:,} labels for {counts['instances']:,} instances. "
            "Give one each.",
        )
    return given


def _length(name: str, raw: msgspec.Raw) -> int:
    try:
        return len(msgspec.json.decode(raw, type=list[msgspec.Raw]))
    except msgspec.MsgspecError:
        raise InvalidInput.at(
            "body", name, msg=f"`{name}` must be a list, with one entry for each row.", type="list_type"
        ) from None
