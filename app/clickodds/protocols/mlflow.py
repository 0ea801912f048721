"""MLflow's /invocations."""

import csv
import io
import math
from typing import Any

import msgspec
import orjson

from clickodds.errors import listing
from clickodds.protocols.common import Call, batch_of, from_tensors, parsed, predictions, wrong
from clickodds.schemas.signature import Signature
from clickodds.serving.scorer import Scorer

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_INDEX_NAMES = ("", "Unnamed: 0")


class Split(msgspec.Struct):
    data: list[list[Any]]
    columns: list[str | int] | None = None


class Request(msgspec.Struct):
    """Other fields, such as `params`, are passed over."""

    dataframe_split: Split | None = None
    dataframe_records: list[dict[str, Any] | list[Any]] | None = None
    instances: Any = None
    inputs: Any = None


_DECODER = msgspec.json.Decoder(Request)


def invoke(scorer: Scorer, body: bytes, call: Call) -> bytes:
    signature = scorer.version.model.signature
    if call.media_type == b"text/csv":
        batch = batch_of(scorer, _from_csv(body, signature))
    elif call.media_type.endswith(b"parquet"):
        raise wrong(msg="Send JSON or text/csv. To score a Parquet file, run `clickodds predict`.")
    elif plain := scorer.decoder.in_bulk(body):
        batch = plain[0]
    else:
        batch = batch_of(scorer, _from_json(parsed(body, _DECODER), signature))
    return orjson.dumps({"predictions": predictions(scorer, batch, call)}, option=orjson.OPT_SERIALIZE_NUMPY)


def _from_json(request: Request, signature: Signature) -> dict[str, Any]:
    given = [form for form in _FORMS if getattr(request, form) is not None]
    if len(given) != 1:
        raise wrong(msg=f"Send the rows as exactly one of {listing(_FORMS)}.")
    if (split := request.dataframe_split) is not None:
        return _from_table(list(map(str, split.columns or ())), split.data, signature)
    records = request.dataframe_records
    if records and isinstance(records[0], dict) and _are_positions(list(records[0]), signature):
        return {"instances": [list(row.values()) if isinstance(row, dict) else row for row in records]}
    return (
        {"instances": records} if records else from_tensors(getattr(request, given[0]), signature, given[0])
    )


def _are_positions(names: list[str], signature: Signature) -> bool:
    """pandas numbers the columns of a frame that has no names."""
    return names == [str(i) for i in range(len(names))] and not (names and set(names) <= set(signature.names))


def _from_table(names: list[str], rows: list[list[Any]], signature: Signature) -> dict[str, Any]:
    if _are_positions(names, signature):
        return {"instances": rows}
    if len(set(names)) < len(names):
        raise wrong(msg="A column is named twice.")
    for i, row in enumerate(rows):
        if len(row) != len(names):
            raise wrong(msg=f"Row {i} has {len(row)} values for {len(names)} columns.")
    return {"columns": {name: [row[i] for row in rows] for i, name in enumerate(names)}}


def _from_csv(body: bytes, signature: Signature) -> dict[str, Any]:
    try:
        names, *rows = filter(
            None, csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
        )
    except (ValueError, csv.Error) as error:
        raise wrong(msg=f"This is not UTF-8 CSV with a header ({type(error).__name__}).") from None
    if names[0] in _INDEX_NAMES and names[0] not in signature.names:
        names, rows = names[1:], [row[1:] for row in rows]
    request = _from_table([name.strip() for name in names], rows, signature)
    for feature in signature.features:
        if feature.type == "number" and feature.name in request.get("columns", ()):
            request["columns"][feature.name] = list(map(_number, request["columns"][feature.name]))
    return request


def _number(text: str) -> float | str | None:
    """Whatever is not plainly a number is left for the schema to judge."""
    try:
        number = float(text) if text else math.nan
    except ValueError:
        return text
    return text if math.isinf(number) or "_" in text else number
