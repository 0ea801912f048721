"""What FastAPI cannot work out for /docs: upload forms, and examples that suit the model being served."""

from copy import deepcopy
from typing import Any

from clickodds.api.scoring import ROUTES
from clickodds.model.version import Version
from clickodds.schemas.base import DEMO_MODEL
from clickodds.schemas.option_text import REPEATED
from clickodds.schemas.options import Options, ScoreOptions, TrainOptions, UploadOptions
from clickodds.schemas.signature import Feature

Json = dict[str, Any]

# /docs is open, so a user's model is shown with made-up values and never with its training rows'.
_MADE_UP: Json = {
    "number": 1,
    "category": "example",
    "time": "2024-01-31T18:30:00",
    "list": ["example"],
    "sparse": {"1": 1},
}
_DEMO_ROW: Json = {
    "device": "ios",
    "placement": "feed",
    "hour": 20,
    "segment": "gamers",
    "ad_id": "ad_07",
    "past_clicks": 3,
    "price": 19.99,
}
_TRAINING_EXAMPLE = {
    "model": "example",
    "instances": [{"price": 1 + i % 5, "device": ("ios", "web")[i % 2]} for i in range(10)],
    "labels": [1, 0, 1, 0, 0, 1, 1, 0, 0, 0],
}


def completed(document: Json, served: Version | None) -> Json:
    document = deepcopy(document)
    paths, schemas = document["paths"], document["components"]["schemas"]
    for path, kind in (("/train", TrainOptions), ("/score", ScoreOptions)):
        paths[path]["post"]["requestBody"] = _upload_body(kind, schemas)
        paths[path]["post"]["responses"]["422"] = paths["/predict"]["post"]["responses"]["422"]
    paths["/models/{name}/versions"]["post"]["requestBody"] = _artifact_body()
    _json_body(paths, "/train")["example"] = _TRAINING_EXAMPLE
    _json_body(paths, "/models/{name}/promote")["example"] = {"version": 1}
    if served is not None:
        _add_examples(paths, served)
    return document


def _json_body(paths: Json, path: str) -> Json:
    body: Json = paths[path]["post"]["requestBody"]["content"]["application/json"]
    return body


def _upload_body(kind: type[Options], schemas: Json) -> Json:
    options = kind.model_json_schema(ref_template="#/components/schemas/{model}")
    schemas.update(options.pop("$defs", {}))
    form = {
        "file": {
            "type": "array",
            "items": {"type": "string", "format": "binary"},
            "description": "CSV, TSV, Parquet, Arrow, JSON, xlsx or LIBSVM; gzip or zstd.",
        }
    }
    order = sorted(options["properties"], key=lambda name: (name not in ("model", "label"), name != "label"))
    form |= {name: _form_field(name, options["properties"][name]) for name in order}
    rows = {
        "instances": {
            "type": "array",
            "items": {"type": ["array", "object"]},
            "description": "Vectors, or objects of named values.",
        },
        "labels": {"type": "array", "description": "One for each row, unless the rows hold the label."},
    }
    return {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": {"type": "object", "properties": form}},
            "application/json": {"schema": options | {"properties": rows | options["properties"]}},
        },
    }


def _artifact_body() -> Json:
    file = {"type": "string", "format": "binary"}
    promote = _form_field("promote", UploadOptions.model_json_schema()["properties"]["promote"])
    form = {"type": "object", "required": ["file"], "properties": {"file": file, "promote": promote}}
    return {
        "required": True,
        "content": {"multipart/form-data": {"schema": form}, "application/zip": {"schema": file}},
    }


def _form_field(name: str, schema: Json) -> Json:
    """Swagger UI sends whatever it shows in a field, so each starts empty, with its default in words."""
    default = schema.get("default")
    description = schema["description"] + (
        "" if default in (None, [], {}) else f" Default: {str(default).lower()}."
    )
    if name in REPEATED:
        return {"type": "array", "items": {"type": "string"}, "description": description, "example": []}
    plain = schema.get("anyOf", [schema])[0]
    choices = (
        ["true", "false"] if plain.get("type") == "boolean" and name != "positive" else plain.get("enum")
    )
    return {
        "type": "string",
        "description": description,
        "example": "",
        **({"enum": ["", *choices]} if choices else {}),
    }


def _add_examples(paths: Json, served: Version) -> None:
    def value(feature: Feature) -> Any:
        return _DEMO_ROW[feature.name] if served.name == DEMO_MODEL else _MADE_UP.get(feature.type)

    signature = served.model.signature
    row = {feature.name: value(feature) for feature in signature.features}
    shared = dict(list(row.items())[: len(row) // 2])
    bodies = {
        "Named values": {"instances": [row]},
        "Vector": {"instances": [list(row.values())]},
        "Context and columns": {
            "context": shared,
            "columns": {name: [row[name]] * 2 for name in row if name not in shared},
        },
    }
    if signature.features[0].type == "sparse":
        bodies = {"Sparse": {"instances": list(row.values())}}
    for path in ROUTES:
        _json_body(paths, path)["examples"] = {title: {"value": body} for title, body in bodies.items()}
    inputs = [
        {
            "name": name,
            "shape": [1],
            "datatype": "FP64" if isinstance(value, int | float) else "BYTES",
            "data": [value],
        }
        for name, value in row.items()
        if not isinstance(value, list | dict)
    ]
    for path in paths:
        if path.endswith((":predict", "/invocations")):
            _json_body(paths, path)["example"] = next(iter(bodies.values()))
        elif path.endswith("/infer"):
            _json_body(paths, path)["example"] = {"inputs": inputs, "outputs": [{"name": "predict_proba"}]}
    _json_body(paths, "/score")["example"] = {"instances": [row, row], "labels": signature.classes[:2]}
    for path, operations in paths.items():
        for method, operation in operations.items():
            # An example must never change or delete a model that is in use.
            harmless = path.startswith("/v") or (method == "get" and not path.endswith("history"))
            examples = {
                "name": served.name if harmless else "example",
                "version": served.number if harmless else 1,
                "kind": "calibration",
            }
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["name"] in examples:
                    parameter["example"] = examples[parameter["name"]]
