"""The training options, defined once for HTTP and the CLI."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from clickodds.schemas.base import DEFAULT_MODEL, Label, ModelName, Schema

Solver = Literal["auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga", "gd", "adam"]
Engine = Literal["local", "dask"]
Penalty = Literal["l2", "l1", "elasticnet", "none"]
Strength = Annotated[float, Field(ge=1e-12, le=1e20)]
Share = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Promote = Annotated[
    Literal["auto", "always", "never"], Field(description="auto: go live if the new version passes the gate.")
]

MOST_PATH_VALUES = 1_000
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text, text)
    if len(separator.encode(errors="replace")) != 1 or separator in '"\r\n':
        raise ValueError("A separator is one ASCII character, or tab, space, comma, semicolon or pipe.")
    return separator


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
    except LookupError:
        raise ValueError("No such text encoding. Try utf-8, utf-16, gbk, big5 or cp1252.") from None
    return codecs.lookup(name).name


class Options(Schema):
    model_config = ConfigDict(allow_inf_nan=False)


class ReadOptions(Options):
    """How to read a file. Each one left out is worked out from the file."""

    format: Literal["csv", "parquet", "arrow", "json", "xlsx", "libsvm"] | None = Field(
        None, description="csv covers any delimited text, and json covers JSON Lines."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="Text encoding, such as utf-8, utf-16, gbk, big5 or cp1252."
    )
    separator: Annotated[str, AfterValidator(_separator)] | None = Field(
        None, description="One character, or tab, space, comma, semicolon or pipe."
    )
    header: bool | None = Field(None, description="Whether the first row holds the column names.")
    skip_rows: int | None = Field(None, ge=0, le=1000, description="Lines above the header or first row.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_format: str | None = Field(None, description="strptime format of dates, such as %d/%m/%Y.")
    sheet: str | None = Field(None, description="Worksheet of a workbook. Default: the one with most cells.")


class RoleOptions(Options):
    """What each column is."""

    label: str | None = Field(
        None, description="The column to predict. Default: found from names and values."
    )
    positive: Label | None = Field(None, description="The class that counts as a click. Default: found.")
    categorical: list[str] = Field([], description="Columns to read as categories.")
    numeric: list[str] = Field([], description="Columns to read as numbers.")
    ignore: list[str] = Field([], description="Columns to leave out.")
    weight: str | None = Field(None, description="Column of row weights.")
    impressions: str | None = Field(
        None, description="Column of impression counts; the label then counts their clicks."
    )
    time: str | None = Field(None, description="Column that orders the rows; the latest are held out.")
    delimiters: dict[str, Annotated[str, Field(min_length=1)]] = Field(
        {}, description='Text columns that hold several values, and what separates them: {"tags": "|"}.'
    )
    slices: list[str] = Field([], description="Columns by whose levels the report repeats its metrics.")


class LogRange(Options):
    """`count` values from `min` to `max`, evenly spaced on a log scale."""

    min: Strength
    max: Strength
    count: int = Field(20, ge=2, le=MOST_PATH_VALUES)


class FitOptions(Options):
    """The model, and how it is fitted."""

    preprocess: Literal["auto", "standardize", "none"] = Field(
        "auto", description="auto: the click model. standardize: scaled numbers. none: raw numbers."
    )
    crosses: list[str] | None = Field(
        None, description="Column pairs such as segment*ad_id, auto to search for pairs, or none."
    )
    C: (
        Strength
        | Annotated[list[Strength], Field(min_length=1, max_length=MOST_PATH_VALUES)]
        | LogRange
        | None
    ) = Field(
        None,
        description='Inverse penalty strength; or a list, or {"min": 0.01, "max": 100, "count": 20}, '
        "to choose from. Default: chosen from the data.",
    )
    penalty: Penalty | None = Field(None, description="Default: l2, or elasticnet if l1_ratio is given.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="The L1 share of an elastic net.")
    solver: Solver = Field("auto", description="Ours, one of scikit-learn's, gradient descent or Adam.")
    multi_class: Literal["multinomial", "ovr"] | None = Field(
        None, description="For three or more classes. Default: multinomial."
    )
    tol: float = Field(1e-4, ge=0, description="Stopping tolerance.")
    max_iter: Count = Field(1000, description="Most iterations.")
    fit_intercept: bool = Field(True, description="Whether the model has an intercept.")
    intercept_scaling: float = Field(1.0, gt=0, description="liblinear: value of the intercept's column.")
    dual: bool = Field(False, description="liblinear: solve the dual problem.")
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e12)]] | None = Field(
        None, description='balanced, or a weight for each class: {"1": 5}.'
    )
    random_state: int = Field(0, ge=0, lt=2**32, description="Seed of splits and shuffles.")
    learning_rate: float = Field(0.01, gt=0, description="gd and adam: step size.")
    initial_intercept: float = Field(0.0, description="gd and adam: the intercept's starting value.")
    epochs: Count = Field(20, description="adam: passes over the rows.")
    batch_size: Count = Field(32, description="adam: rows in a step.")
    validation_split: Share | None = Field(
        None, description="Share of the training rows on which C is chosen and epochs are measured."
    )


class RunOptions(Options):
    """This run alone."""

    model: ModelName = Field(DEFAULT_MODEL, description="Name of the model to train.")
    source: list[str] = Field(
        [], description="Files, folders or globs to read in place, under a prefix that the operator allows."
    )
    engine: Engine = Field("local", description="dask: read and fit on the operator's Dask cluster.")
    test_size: Share = Field(0.2, description="Share of rows held out for the report and the gate.")
    promote: Promote = "auto"
    inherit: bool = Field(True, description="Keep the live version's columns, classes and modelling options.")
    mode: Literal["full", "update"] = Field("full", description="update: learn on top of the live version.")
    decay: float = Field(0.9, ge=0, le=1, description="update: share of the live version's evidence to keep.")
    negative_sample_rate: float | None = Field(
        None, ge=1e-9, le=1, description="Share of the non-clicks that the log kept."
    )
    warm_start: bool = Field(False, description="Start from the live version's weights.")
    n_jobs: int | None = Field(
        None, ge=-1, le=1024, description="Threads for the solver. Default: every core."
    )
    verbose: int = Field(
        0, ge=0, le=100, description="Above 0, write the solver's iterations to the job's log."
    )


class TrainOptions(ReadOptions, FitOptions, RoleOptions, RunOptions):
    @property
    def given(self) -> dict[str, Any]:
        """The options that the user set, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    @property
    def penalty_name(self) -> Penalty:
        return self.penalty or ("l2" if self.l1_ratio is None else "elasticnet")

    @property
    def l1_share(self) -> float:
        return 1.0 if self.penalty == "l1" else self.l1_ratio or 0.0

    @property
    def learns_curves(self) -> bool:
        """Curves overlap with each other, so only a penalty makes their weights unique."""
        return self.preprocess == "auto" and self.penalty != "none"


class UploadOptions(Options):
    """For an artifact."""

    promote: Promote = "auto"


class ScoreOptions(ReadOptions):
    """How to read labelled data for a stored version."""

    model: ModelName | None = Field(None, description="Default: the default model.")
    version: int | None = Field(None, ge=1, lt=2**31, description="Default: the live version.")
    label: str | None = Field(None, description="Default: the version's label column.")
    weight: str | None = Field(None, description="Column of row weights. Default: the version's, if present.")
    impressions: str | None = Field(None, description="Column of impression counts. Default: as for weight.")
    negative_sample_rate: float | None = Field(
        None, ge=1e-9, le=1, description="Share of the non-clicks that the log kept."
    )
