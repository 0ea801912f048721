from datetime import datetime
from typing import Literal

from pydantic import Field

from clickodds.schemas.base import Schema
from clickodds.schemas.report import Report

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome = Literal["promoted", "held_back", "not_promoted", "failed", "cancelled"]
ReasonCode = Literal[
    "passed",
    "forced",
    "not_requested",
    "not_converged",
    "worse_than_base_rate",
    "new_leak",
    "breaks_clients",
    "click_rate_shift",
    "swapped_labels",
    "lost_signal",
    "badly_calibrated",
    "worse_than_live",
    "too_little_data",
    "live_changed",
    "already_learned",
]


class Verdict(Schema):
    """Whether a new version goes live, and why."""

    promoted: bool
    reason: str
    reason_code: ReasonCode

    @property
    def held_back(self) -> bool:
        """Whether it stays off for a reason that someone should look into."""
        return not self.promoted and self.reason_code not in ("not_requested", "already_learned")


class JobSummary(Schema):
    id: str
    state: JobState
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    model: str
    version: int | None = Field(description="The version stored, once the job has succeeded.")
    promoted: bool | None
    reason: str | None = Field(description="Why the version did or did not go live.")
    reason_code: ReasonCode | None
    error: str | None = Field(description="Why the job failed.")
    created_at: datetime
    finished_at: datetime | None


class Job(JobSummary):
    report: Report | None
    log: list[str]


class JobList(Schema):
    jobs: list[JobSummary] = Field(description="Newest first.")
