"""Edits that take effect only once a person accepts them."""

import base64
import math
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from ._api import Api, after, moment
from ._errors import Problem
from ._options import encode
from ._records import Json
from ._transport import block

#: A document as it is and as proposed. ``None`` means absent, which empty is not.
Edits = Mapping[str, tuple[str | bytes | None, str | bytes | None]]

_MAX_BODY = 32 << 20
_POLL = 10.0  # within the time that one attempt may take


class Review(Json):
    """The gate's record of some edits: its JSON, with the common fields as attributes."""

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def state(self) -> str:
        return str(self["state"])

    @property
    def feedback(self) -> str:
        """Words for the model: what was not accepted, and why."""
        return str(self.get("feedback", ""))

    @property
    def contents(self) -> dict[str, str | bytes]:
        """Each document that exists once the accepted items take effect: text if it is UTF-8, else bytes."""
        return {
            file["result_path"]: file["result_text"] if "result_text" in file else base64.b64decode(file["result_b64"])
            for file in self["files"]
            if "result_path" in file
        }


def _change(path: str, sides: tuple[str | bytes | None, str | bytes | None]) -> Json:
    change: Json = {"path": path}
    for name, content in zip(("base", "proposed"), sides, strict=True):
        if isinstance(content, bytes):
            change[f"{name}_b64"] = base64.b64encode(content).decode()
        else:
            change[name] = content
    return change


def _path(review_id: str, rest: str) -> str:
    return f"/v1/reviews/{quote(review_id, safe='')}{rest}"


class AsyncReviews:
    """``Reviews`` for asyncio."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def submit(self, title: str, edits: Edits, **fields: Any) -> str:
        files = [_change(path, sides) for path, sides in edits.items()]
        body = {"execution_id": str(uuid4()), **fields, "title": title, "files": files}
        if len(encode(body)) > _MAX_BODY:  # the gate would hang up, which looks like an outage
            raise Problem(413, "TOO_LARGE", "the changes come to more than the 32 MiB that a review may be")
        return str((await self._api.send("POST", "/v1/reviews", body))["id"])

    async def wait(self, review_id: str, timeout: float | None = None, *, past_release: bool = False) -> Review:
        end, until, hold = after(timeout), -math.inf, 0.0
        while True:
            start = time.monotonic()
            query = f"?contents=true&past_release={str(past_release).lower()}&wait={math.ceil(hold * 1000)}ms"
            review = Review(await self._api.send("GET", _path(review_id, query), until=until))
            if not review["tally"]["pending"] or (review.get("released") and not past_release) or start >= end:
                if review.get("pruned"):  # its contents would read as if every document were deleted
                    raise Problem(409, "EXPIRED", f"retention has removed the contents of review {review.id}")
                return review
            if hold:  # a gate that is shutting down answers early
                await self._api.transport.sleep(max(0, start + 0.1 - time.monotonic()))
            until, hold = min(moment(review["deadline"]), end), max(0, min(_POLL, end - time.monotonic()))

    async def run(self, title: str, edits: Edits, **fields: Any) -> Review:
        return await self.wait(await self.submit(title, edits, **fields))

    async def applied(self, review: Review) -> None:
        accepted = [item["id"] for item in review["items"] if item["state"] == "accepted"]
        await self._api.send("POST", _path(review.id, "/applied"), {"items": accepted})

    async def discard(self, review_id: str) -> None:
        await self._api.send("POST", _path(review_id, "/discard"))


class Reviews:
    """Puts edits to people, who accept or reject them hunk by hunk. The documents need be in no file system."""

    def __init__(self, api: Api) -> None:
        self._steps = AsyncReviews(api)

    def run(self, title: str, edits: Edits, **fields: Any) -> Review:
        """Submit edits, and wait for the outcome."""
        return block(self._steps.run(title, edits, **fields))

    def submit(self, title: str, edits: Edits, **fields: Any) -> str:
        """Open a review and return its id. Fields are ``execution_id``, ``idempotency_key`` and ``timeout_secs``."""
        return block(self._steps.submit(title, edits, **fields))

    def wait(self, review_id: str, timeout: float | None = None, *, past_release: bool = False) -> Review:
        """Return the review once no item is pending, or after ``timeout`` seconds.

        It also returns when a person lets the agent go on with items pending, unless ``past_release`` is set.
        """
        return block(self._steps.wait(review_id, timeout, past_release=past_release))

    def applied(self, review: Review) -> None:
        """Tell the gate that ``review.contents`` have been saved."""
        block(self._steps.applied(review))

    def discard(self, review_id: str) -> None:
        """Withdraw a review that has not been applied. That is final."""
        block(self._steps.discard(review_id))
