"""The asyncio client."""

import functools
import inspect
import secrets
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec

from ._api import DEFAULT_LEASE, Api, new_report
from ._errors import NotRun
from ._options import Details, Options, Steering, build_call
from ._records import Claim, Json, Outcome, Request, T
from ._reviews import AsyncReviews
from ._run import Run
from ._signature import split
from ._transport import AsyncTransport, credentials

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")


class AsyncFermata:
    """``Fermata`` for asyncio, with the same methods. Cancelling a wait leaves its request open."""

    def __init__(self, url: str | None = None, token: str | None = None, *, retry: float = 10) -> None:
        self._api = Api(AsyncTransport(*credentials(url, token)), retry)
        self.reviews = AsyncReviews(self._api)

    def wrap(
        self, name: str | None = None, *, omit: Collection[str] = ("self", "cls"), **options: "Unpack[Options]"
    ) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T]]]:
        return lambda function: self._gated(function, name, omit, options, for_model=False)

    def tool(
        self, name: str | None = None, *, omit: Collection[str] = ("self", "cls"), **options: "Unpack[Options]"
    ) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T | str]]]:
        return lambda function: self._gated(function, name, omit, options, for_model=True)

    def _gated(
        self, function: Callable[P, Any], name: str | None, omit: Collection[str], options: Options, for_model: bool
    ) -> Callable[P, Coroutine[Any, Any, Any]]:
        if callable(name):
            raise TypeError("write the decorator with parentheses")
        if inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} returns before it has run")

        @functools.wraps(function)
        async def gated(*args: P.args, **kwargs: P.kwargs) -> Any:
            try:
                outcome = await self.run(name or function.__name__, *split(function, omit, args, kwargs), **options)
            except NotRun as refusal:
                if for_model:
                    return str(refusal)
                raise
            return outcome.for_model if for_model else outcome.output

        return gated

    async def run(
        self,
        tool: str,
        parameters: Mapping[str, Any],
        function: Callable[[Json], Awaitable[T]],
        **options: "Unpack[Options]",
    ) -> Outcome[T]:
        return await Run(self._api, function, options).start(build_call(tool, parameters, options), parameters)

    async def resume(
        self, request_id: str, function: Callable[[Json], Awaitable[T]], **options: "Unpack[Steering]"
    ) -> Outcome[T]:
        return await Run(self._api, function, options).resume(request_id)

    async def propose(self, tool: str, parameters: Mapping[str, Any], **fields: "Unpack[Details]") -> Request:
        return await self._api.propose(build_call(tool, parameters, fields))

    async def get(self, request_id: str) -> Request:
        return await self._api.get(request_id)

    async def wait(self, request_id: str, timeout: float | None = None) -> Request:
        return await self._api.wait(request_id, timeout)

    async def claim(self, request_id: str, *, token: str | None = None, lease: int = DEFAULT_LEASE) -> Claim:
        return await self._api.claim(request_id, token or secrets.token_urlsafe(24), lease)

    async def result(self, claim: Claim, ok: bool, output: object = None) -> Request:
        return await self._api.report(claim.request.id, new_report(ok, output, claim.token))

    async def cancel(self, request_id: str) -> Request:
        return await self._api.cancel(request_id)

    async def send(self, method: str, path: str, body: object = None) -> Any:
        return await self._api.send(method, path, body)
