"""Running a function at most once, and only as the gate lets it."""

import inspect
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ._api import DEFAULT_LEASE, Api, after, backoff, moment, new_report, request_path
from ._errors import FermataError, NotRun, Pending, Problem, Refused, Unreachable, Unreported
from ._options import Steering, as_approved
from ._records import Claim, Json, Outcome, Request
from ._transport import AsyncTransport, Transport, block

_TAKEN = ("executing", "completed", "failed", "unknown")


@dataclass
class Run:
    """One attempt at one call."""

    api: Api
    function: Callable[[Json], Any]
    options: Steering
    #: Exceptions by which a framework suspends a function, to call it again later.
    suspensions: tuple[type[BaseException], ...] = ()

    async def start(self, call: Json, given: Mapping[str, Any]) -> Outcome[Any]:
        end = after(self.options.get("timeout"))
        while True:
            request = await self.api.propose(call)
            if request.get("needs_claim"):
                # Another attempt may have the same answer. The claim picks one, and judges the call again.
                token = secrets.token_urlsafe(24)
                try:
                    request = (await self.api.claim(request.id, token, self._lease, call=call)).request
                except Problem as problem:
                    if problem.status != 409:
                        raise
                    continue
                return await self._conclude(request, token, given, end, call)
            if request.state == "allowed" and _may_run(request):
                # The gate keeps only a masked excerpt of an allowed call.
                return await self._perform(request, "", as_approved(given, call["parameters"]))
            request, token = await self._acquire(request, end)
            # Without a key, an approval that another attempt used is not this one's.
            if token or call.get("idempotency_key") or request.state not in _TAKEN:
                return await self._conclude(request, token, given, end)

    async def resume(self, request_id: str) -> Outcome[Any]:
        end = after(self.options.get("timeout"))
        request = await self.api.get(request_id)
        if request.state == "allowed" and request.result is None:
            raise NotRun(f"Not run: request {request.id[:8]} was never held, so only its proposer can run it.")
        request, token = await self._acquire(request, end)
        return await self._conclude(request, token, {}, end)

    async def _acquire(self, request: Request, end: float) -> tuple[Request, str]:
        """Wait until the request is no longer open. The token is empty unless this attempt claimed it."""
        # One token for all tries, so that a claim whose answer was lost is found again.
        token, pauses, shown = secrets.token_urlsafe(24), backoff(), None
        while request.state in ("pending", "approved"):
            if request.state == "approved":
                try:
                    claim = await self.api.claim(
                        request.id, token, self._lease, min(moment(request.get("expires_at")), end)
                    )
                    return claim.request, token if claim.request.state == "executing" else ""
                except Problem as problem:
                    if problem.status != 409:
                        raise
                request = await self.api.get(request.id)
                if request.state not in ("pending", "approved"):
                    break
            if shown != (shown := (request.state, request.get("updated_at"))) and "on_held" in self.options:
                await self._call(self.options["on_held"], request)
            if time.monotonic() >= end:
                raise Pending(request)
            if request.state == "pending":
                request = await self.api.poll(request, end)
            else:  # paused
                await self.api.transport.sleep(next(pauses))
        return request, ""

    async def _conclude(
        self, request: Request, token: str, given: Mapping[str, Any], end: float, call: Json | None = None
    ) -> Outcome[Any]:
        if token:
            # The gate has the whole of a call, with any edits, only if it held it.
            parameters = call["parameters"] if call and not request.get("quorum") else request.parameters
            return await self._perform(request, token, as_approved(given, parameters))
        pauses = backoff()
        while request.state == "executing":  # by another attempt, whose result is this one's too
            if time.monotonic() >= end:
                raise Pending(request)
            await self.api.transport.sleep(next(pauses))
            request = await self.api.get(request.id)
        if request.result and request.result["ok"] and not request.result.get("withheld"):
            return Outcome(request.result.get("output"), request, replayed=True)
        if request.state == "rejected" and request.get("fallback_on_reject") == "rollback" and "undo" not in request:
            await self._undo(request, request.parameters)
        raise Refused(request)

    async def _perform(self, request: Request, token: str, parameters: Json) -> Outcome[Any]:
        try:
            with self._renewing(Claim(request, token, self._lease)):
                output = await self._call(self.function, parameters)
        except BaseException as error:
            if request.get("quorum") or not isinstance(error, self.suspensions):
                with suppress(FermataError):  # the function's own error matters more
                    await self._finish(request, new_report(False, _describe(error), token))
                await self._undo(request, parameters)
            elif token:  # the framework will call the function again, under a new claim
                with suppress(FermataError):
                    await self.api.claim(request.id, token, self._lease, release=True)
            raise
        ok, kept = self.options["report"](output) if "report" in self.options else (True, output)
        try:
            return Outcome(output, await self._finish(request, new_report(ok, kept, token)))
        finally:
            if not ok:
                await self._undo(request, parameters)

    async def _finish(self, request: Request, report: Json) -> Request:
        if request.result:
            return request
        if not (report["claim_token"] or request.get("lifted_by") or request.get("idempotency_key")):
            if not _only_reads(request):
                await self.api.note_outcome(request.id, report["ok"])
            return request  # the gate has no use for the output
        try:
            return await self.api.report(request.id, report)
        except NotRun as error:
            raise Unreported(request_path(request.id, "/result"), report, error) from error

    async def _undo(self, request: Request, parameters: Json) -> None:
        if "undo" not in self.options:
            return
        try:
            await self._call(self.options["undo"], parameters)
        except Exception as error:
            with suppress(FermataError):
                await self.api.report(request.id, new_report(False, _describe(error)), "/undo")
            raise
        with suppress(FermataError):  # the caller is about to hear of the failure itself
            await self.api.report(request.id, new_report(True, None), "/undo")

    async def _call(self, function: Callable[[Any], Any], argument: object) -> Any:
        result = function(argument)
        if not inspect.isawaitable(result):
            return result
        if not isinstance(self.api.transport, AsyncTransport):
            if inspect.iscoroutine(result):
                result.close()
            raise TypeError("an async function needs AsyncFermata")
        return await result

    @property
    def _lease(self) -> int:
        return max(1, int(self.options.get("lease", DEFAULT_LEASE)))

    @contextmanager
    def _renewing(self, claim: Claim) -> Iterator[None]:
        """Renew from a thread, which a function that blocks the event loop cannot starve."""
        done = threading.Event()
        api = Api(Transport(self.api.transport.url, self.api.transport.token), retry=0)

        def renew() -> None:
            with suppress(Problem):  # the claim is lost, but a late result still counts
                while not done.wait(claim.lease / 4):
                    with suppress(Unreachable):
                        block(api.claim(claim.request.id, claim.token, claim.lease))

        if claim.token:
            threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _may_run(allowed: Request) -> bool:
    """A call runs once under its key, but for a read whose output the gate does not have."""
    if allowed.result is None:
        return True
    return _only_reads(allowed) and not (allowed.result["ok"] and "output" in allowed.result)


def _only_reads(request: Request) -> bool:
    return all(e.get("action") == "read" for e in request.get("effects") or [{}])


def _describe(error: BaseException) -> Json:
    # Whole, since the gate could not mask a secret that a cut went through.
    return {"error": f"{type(error).__name__}: {error}".encode(errors="replace").decode()}
