"""Settings, read from `CLICKODDS_*` variables."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import ByteSize, Field, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_MB = 10**6
_GB = 10**9


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CLICKODDS_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=lambda: user_data_path("clickodds"), validate_default=True)
    token: str | None = Field(default=None, repr=False)
    scoring_token: str | None = Field(default=None, repr=False)
    required_models: Annotated[tuple[str, ...], NoDecode] = ()
    artifact: Path | None = None
    keep_alive_seconds: PositiveInt = 120
    protocol_output: Literal["labels", "probabilities"] = "labels"
    access_log: bool = False
    keep_versions: PositiveInt | None = None
    keep_jobs: PositiveInt = 1_000
    drift_window_seconds: PositiveInt = 3_600

    trainer: bool = True
    database_url: str | None = Field(default=None, repr=False, pattern=r"^postgres(ql)?(\+psycopg)?://")
    storage_url: str | None = Field(default=None, pattern=r"^s3://[^/]+")
    source_prefixes: Annotated[tuple[Annotated[str, Field(pattern=r"^(/|s3://[^/])")], ...], NoDecode] = ()
    dask_scheduler: str | None = None
    sample_rows: int = Field(default=1_000_000, ge=1_000)

    max_body_size: ByteSize = ByteSize(16 * _MB)
    max_rows: PositiveInt = 100_000
    max_upload_size: ByteSize = ByteSize(10 * _GB)
    max_json_size: ByteSize = ByteSize(256 * _MB)
    max_inflated_size: ByteSize = ByteSize(20 * _GB)
    max_columns: PositiveInt = 4_000
    max_classes: PositiveInt = 100
    max_queued_jobs: PositiveInt = 100
    max_trainer_memory: ByteSize | None = None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("required_models", mode="before")
    @classmethod
    def _split(cls, names: object) -> object:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @field_validator("source_prefixes", mode="before")
    @classmethod
    def _split_at_commas(cls, prefixes: object) -> object:
        return (
            [one.strip() for one in prefixes.split(",") if one.strip()]
            if isinstance(prefixes, str)
            else prefixes
        )

    def without_secrets(self) -> "Settings":
        return self.model_copy(update=dict.fromkeys(("token", "scoring_token", "database_url")))

    def limit(self, name: str) -> str:
        """A limit as messages state it: its value, and the variable that changes it."""
        value = getattr(self, name)
        shown = (
            value.human_readable(decimal=True, separator=" ") if isinstance(value, ByteSize) else f"{value:,}"
        )
        return f"{shown} (CLICKODDS_{name.upper()})"
