"""The gate's routes, with retries. Every one of them is safe to repeat."""

import math
import random
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ._errors import FermataError, Problem, Unreachable
from ._options import encode
from ._records import Claim, Json, Request
from ._transport import Transport

DEFAULT_LEASE = 900
_LONG_POLL = 25.0  # under the idle limits of common proxies
_ATTEMPT = 15.0


def backoff() -> Iterator[float]:
    """Longer each time, with jitter so that the agents of a restarted gate do not all return at once."""
    ceiling = 0.05
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(2 * ceiling, 2)


def after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def moment(timestamp: str | None) -> float:
    """Return one of the gate's times on the monotonic clock."""
    if not timestamp:
        return -math.inf
    whole = re.sub(r"\.\d+", "", timestamp).replace("Z", "+00:00")
    return after(datetime.fromisoformat(whole).timestamp() - time.time())


def request_path(request_id: str, verb: str = "") -> str:
    return f"/v1/requests/{quote(request_id, safe='')}{verb}"


@dataclass(frozen=True)
class Api:
    transport: Transport
    retry: float

    async def send(self, method: str, path: str, body: object = None, until: float = -math.inf, hold: float = 0) -> Any:
        """Retry an outage, or a gate that is busy, for ``retry`` seconds, or up to ``until`` if that is later."""
        data, pauses, limit = None if body is None else encode(body), backoff(), None
        while True:
            try:
                query = f"?wait={math.ceil(hold * 1000)}ms" if hold > 0 else ""
                return await self.transport.exchange(method, path + query, data, _ATTEMPT + max(hold, 0))
            except (Unreachable, Problem) as error:
                asked = error.retry_after if isinstance(error, Problem) else 0
                limit, hold = limit or max(after(self.retry), until), 0
                if asked is None or time.monotonic() >= limit:
                    raise
            await self.transport.sleep(min(asked, 5) + next(pauses))

    async def request(self, method: str, path: str, body: object = None, **patience: float) -> Request:
        answer = await self.send(method, path, body, **patience)
        if not isinstance(answer, dict) or not {"id", "state", "parameters"} <= answer.keys():
            raise Problem(200, "", f"{self.transport.url} does not answer like a Fermata gate")
        return Request(answer)

    async def propose(self, call: Json) -> Request:
        return await self.request("POST", "/v1/requests", call)

    async def get(self, request_id: str) -> Request:
        return await self.request("GET", request_path(request_id))

    async def cancel(self, request_id: str) -> Request:
        return await self.request("POST", request_path(request_id, "/cancel"))

    async def wait(self, request_id: str, timeout: float | None) -> Request:
        end, request = after(timeout), await self.get(request_id)
        while request.state == "pending" and time.monotonic() < end:
            request = await self.poll(request, end)
        return request

    async def poll(self, request: Request, end: float) -> Request:
        """Wait once for a pending request to change, through any outage that ends before its deadline."""
        start, until = time.monotonic(), min(moment(request.get("deadline")), end)
        request = await self.request("GET", request_path(request.id), until=until, hold=min(_LONG_POLL, end - start))
        if request.state == "pending":  # a gate that is shutting down answers early
            await self.transport.sleep(max(0, start + 0.1 - time.monotonic()))
        return request

    async def claim(self, request_id: str, token: str, lease: int, until: float = -math.inf, **more: object) -> Claim:
        body = {"claim_token": token, "lease_secs": lease, **more}
        return Claim(await self.request("POST", request_path(request_id, "/claim"), body, until=until), token, lease)

    async def note_outcome(self, request_id: str, ok: bool) -> None:
        """Say whether an allowed call worked. Only its execution's report needs that, so it gets one short try."""
        with suppress(FermataError):
            await self.transport.exchange("POST", request_path(request_id, "/result"), encode({"ok": ok}), 2)

    async def report(self, request_id: str, report: Json, verb: str = "/result") -> Request:
        path = request_path(request_id, verb)
        try:
            return await self.request("POST", path, report)
        except Problem as problem:
            if problem.code not in ("INVALID", "TOO_LARGE"):
                raise
            # The outcome matters more than the output.
            output = {"error": f"the gate refused the output: {problem.detail}"}
            return await self.request("POST", path, {**report, "output": output})


def new_report(ok: bool, output: object, token: str = "") -> Json:
    report: Json = {"claim_token": token, "ok": ok, "output": output}
    try:
        if (size := len(encode(output))) <= 2 << 20:
            return report
        why = f"the output of {size} bytes is too large to keep"
    except (TypeError, ValueError, RecursionError) as error:
        why = f"the output is not JSON: {error}"
    # Marked, so that a later attempt does not take this note for what the function returned.
    return {**report, "output": {"error": why}, "withheld": True}
