"""What a model takes and gives: the part of it that clients are written against."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from clickodds.schemas.base import Label, Schema

FeatureType = Literal["number", "category", "time", "list", "sparse", "blank"]


class Feature(Schema):
    """One input column."""

    name: str
    type: FeatureType
    optional: bool = Field(False, description="Whether a named row may leave it out.")
    unused: str | None = Field(None, description="Why it contributes nothing, if so.")
    time_format: str | None = Field(None, description="The strptime format taken besides ISO 8601.")
    delimiter: str | None = Field(None, description="What separates the items of a list sent as text.")
    booleans: tuple[str, str] = Field(
        ("false", "true"), description="The levels that JSON's false and true stand for."
    )


class Signature(Schema):
    features: list[Feature] = Field(description="In vector order.")
    classes: list[Label] = Field(min_length=2, description="With two, the positive class is second.")
    label: str
    columns: list[str] = Field(description="Every column of the training file, in its order.")
    ignored: list[str] = Field(description="Names that a request may hold, and that are not read.")
    earlier_lengths: list[int] = Field([], description="Vector lengths of earlier versions that still work.")

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @property
    def used(self) -> list[int]:
        """The places of the features that contribute."""
        return [i for i, feature in enumerate(self.features) if not feature.unused]

    @property
    def used_names(self) -> list[str]:
        return [self.features[i].name for i in self.used]
