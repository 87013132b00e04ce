"""Hold an AI agent's risky tool calls until a person decides.

gate = Fermata()

@gate.tool()
def send_email(to: str, body: str) -> str: ...
"""

from ._async import AsyncFermata
from ._errors import FermataError, NotRun, Pending, Problem, Refused, Unreachable, Unreported
from ._options import ContextWindow, Details, Options, details
from ._records import Claim, Outcome, Request
from ._reviews import Review
from ._sync import Fermata

__all__ = [
    "AsyncFermata",
    "Claim",
    "ContextWindow",
    "Details",
    "Fermata",
    "FermataError",
    "NotRun",
    "Options",
    "Outcome",
    "Pending",
    "Problem",
    "Refused",
    "Request",
    "Review",
    "Unreachable",
    "Unreported",
    "details",
]
