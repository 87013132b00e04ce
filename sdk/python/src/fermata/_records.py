"""What the gate answers."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Json = dict[str, Any]


class Request(Json):
    """The gate's record of a call: its JSON, with the common fields as attributes."""

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def state(self) -> str:
        return str(self["state"])

    @property
    def parameters(self) -> Json:
        """As last edited."""
        return dict(self["parameters"])

    @property
    def feedback(self) -> str:
        """Words for the model: why the call did not run, or who edited it. Otherwise empty."""
        return str(self.get("feedback", ""))

    @property
    def result(self) -> Json | None:
        """``ok`` and ``output``, once they are reported."""
        return self.get("result")


@dataclass(frozen=True)
class Claim:
    """Leave to run ``request.parameters`` once."""

    request: Request
    token: str = field(repr=False)
    lease: int


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A call that has run."""

    output: T
    request: Request
    #: It ran earlier, and ``output`` is the JSON that the gate kept of that.
    replayed: bool = False

    @property
    def for_model(self) -> T | str:
        """The output, followed by who edited the call, if anyone did."""
        return f"{self.output}\n\n{self.request.feedback}" if self.request.feedback else self.output
