"""What can go wrong."""

from ._records import Json, Request


class FermataError(Exception):
    """Any error of this package."""


class NotRun(FermataError):
    """The function was not called. The text is fit to give to a model."""


class Unreachable(NotRun):
    """The gate gave no answer. A change that was asked for may or may not have been made."""

    def __init__(self, url: str, cause: object) -> None:
        super().__init__(f"Not run: Fermata cannot be reached at {url} ({cause}). Tell the user, and try again later.")


class Problem(NotRun):
    """The gate refused what it was sent. ``code`` is the API's, such as ``PAUSED``."""

    #: Seconds after which a gate that is only busy may be asked again.
    retry_after: int | None = None

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(f"Not run: {detail}.")
        self.status, self.code, self.detail = status, code, detail


class Pending(NotRun):
    """The wait has ended and the request is still open. The same call joins it later."""

    def __init__(self, request: Request) -> None:
        super().__init__(f"Request {request.id[:8]} is pending, not run: do other work and try the same call again.")
        self.request = request


class Refused(NotRun):
    """The request does not let the call run. ``request.state`` says why."""

    def __init__(self, request: Request) -> None:
        text = request.feedback or f"Not run: request {request.id[:8]} is {request.state}."
        if request.result is not None and request.result.get("withheld"):
            how = "succeeded" if request.result["ok"] else "failed"
            text = f"Not run again: this call already ran and {how}, but its output was not kept."
        elif request.result is not None and not request.result["ok"]:
            text = f"Not run again: this call already ran and failed, with {request.result.get('output')!s:.2000}"
        super().__init__(text)
        self.request = request


class Unreported(FermataError):
    """The function ran, but the gate did not take its result. Do not run it again.

    Send it later: ``gate.send("POST", error.path, error.report)``.
    """

    def __init__(self, path: str, report: Json, cause: Exception) -> None:
        super().__init__(f"The call ran, but its result was not recorded ({type(cause).__name__}).")
        self.path, self.report = path, report
