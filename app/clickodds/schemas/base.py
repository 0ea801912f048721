from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, ValidationError

from clickodds.errors import Fault, InvalidInput, suggestion

T = TypeVar("T")

Label = StrictBool | StrictInt | Annotated[float, Field(strict=True, allow_inf_nan=False)] | str
ModelName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64)]
VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]

DEFAULT_MODEL = "default"
DEMO_MODEL = "demo"

_MOST_FAULTS = 10


class Schema(BaseModel):
    # Validators are built on first use: a scoring worker never needs most of them.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def checked(validate: Callable[[], T], *loc: str | int, names: Callable[[], list[str]] = list) -> T:
    """Run a pydantic validation, and raise its faults under `loc` without echoing the input.

    An unknown key is answered with the nearest of `names`.
    """
    try:
        return validate()
    except ValidationError as error:
        faults = []
        details = error.errors(include_url=False, include_input=False, include_context=False)
        # A misspelt name also shows as a missing one; the misspelling is the cause, so it leads.
        for detail in sorted(details, key=lambda item: item["type"] != "extra_forbidden")[:_MOST_FAULTS]:
            message = detail["msg"].removeprefix("Value error, ")
            if detail["type"] == "extra_forbidden":
                name = str(detail["loc"][-1])
                message = f"Unknown name {name[:100]!r}. {suggestion(name, names())}"
            faults.append(Fault(loc=(*loc, *detail["loc"]), msg=message, type=detail["type"]))
        raise InvalidInput(faults) from None
