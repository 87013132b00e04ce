"""The blocking client."""

import functools
import inspect
import secrets
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec

from ._api import DEFAULT_LEASE, Api, new_report
from ._errors import NotRun
from ._options import Details, Options, Steering, build_call
from ._records import Claim, Json, Outcome, Request, T
from ._reviews import Reviews
from ._run import Run
from ._signature import split
from ._transport import Transport, block, credentials

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")


class Fermata:
    """One agent's connection to a gate. Threads may share it.

    ``url`` and ``token`` default to FERMATA_URL and FERMATA_TOKEN, then to the local agent of ``fermata serve``.
    An outage is retried for ``retry`` seconds; a wait outlasts any that ends before the request's deadline.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, retry: float = 10) -> None:
        self._api = Api(Transport(*credentials(url, token)), retry)
        self.reviews = Reviews(self._api)

    def wrap(
        self, name: str | None = None, *, omit: Collection[str] = ("self", "cls"), **options: "Unpack[Options]"
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Gate a function, which then raises NotRun instead of running unapproved.

        Its arguments are the call's parameters and must be JSON, but for those named in ``omit``.
        """
        return lambda function: self._gated(function, name, omit, options, for_model=False)

    def tool(
        self, name: str | None = None, *, omit: Collection[str] = ("self", "cls"), **options: "Unpack[Options]"
    ) -> Callable[[Callable[P, T]], Callable[P, T | str]]:
        """Like ``wrap``, for a function that a model calls: refusals and edits come back as text."""
        return lambda function: self._gated(function, name, omit, options, for_model=True)

    def _gated(
        self, function: Callable[P, Any], name: str | None, omit: Collection[str], options: Options, for_model: bool
    ) -> Callable[P, Any]:
        if callable(name):
            raise TypeError("write the decorator with parentheses")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise TypeError(f"{function.__name__} returns before it has run; an async function needs AsyncFermata")

        @functools.wraps(function)
        def gated(*args: P.args, **kwargs: P.kwargs) -> Any:
            try:
                outcome = self.run(name or function.__name__, *split(function, omit, args, kwargs), **options)
            except NotRun as refusal:
                if for_model:
                    return str(refusal)
                raise
            return outcome.for_model if for_model else outcome.output

        return gated

    def run(
        self, tool: str, parameters: Mapping[str, Any], function: Callable[[Json], T], **options: "Unpack[Options]"
    ) -> Outcome[T]:
        """Propose a call, wait, and call ``function`` at most once, with the approved parameters.

        Under an ``idempotency_key``, a call that has already succeeded gives its stored result instead.
        """
        return block(Run(self._api, function, options).start(build_call(tool, parameters, options), parameters))

    def resume(self, request_id: str, function: Callable[[Json], T], **options: "Unpack[Steering]") -> Outcome[T]:
        """Do the rest of ``run`` for a held request, in any process."""
        return block(Run(self._api, function, options).resume(request_id))

    def propose(self, tool: str, parameters: Mapping[str, Any], **fields: "Unpack[Details]") -> Request:
        """Put a call to the gate without waiting. If its state is ``allowed``, run it; it needs no claim."""
        return block(self._api.propose(build_call(tool, parameters, fields)))

    def get(self, request_id: str) -> Request:
        return block(self._api.get(request_id))

    def wait(self, request_id: str, timeout: float | None = None) -> Request:
        """Return the request once it is not pending, or after ``timeout`` seconds. This claims nothing."""
        return block(self._api.wait(request_id, timeout))

    def claim(self, request_id: str, *, token: str | None = None, lease: int = DEFAULT_LEASE) -> Claim:
        """Take an approval for ``lease`` seconds. The same ``token`` renews it."""
        return block(self._api.claim(request_id, token or secrets.token_urlsafe(24), lease))

    def result(self, claim: Claim, ok: bool, output: object = None) -> Request:
        """Report how a claimed call went."""
        return block(self._api.report(claim.request.id, new_report(ok, output, claim.token)))

    def cancel(self, request_id: str) -> Request:
        """Withdraw a request that has not been claimed. That is final."""
        return block(self._api.cancel(request_id))

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Call a JSON route that has no method of its own, with the same retries."""
        return block(self._api.send(method, path, body))
