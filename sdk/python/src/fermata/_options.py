"""What can be said about a call, and how it becomes the gate's JSON."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ._records import Json, Request

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ContextWindow(TypedDict, total=False):
    """What the agent knew, for the approver."""

    reasoning: str
    relevant_tool_outputs: list[Any]
    risk_justification: str
    conversation_snippet: str
    original_user_request: str


class Details(TypedDict, total=False):
    """The optional fields of a call. They can only make the gate stricter."""

    description: str
    param_summary: str
    execution_id: str
    idempotency_key: str
    call_id: str
    labels: dict[str, str]
    environment: Literal["dev", "staging", "prod"]
    workspace: dict[str, str]
    risk_level: Literal["auto", "low", "medium", "high", "critical"]
    action_type: str
    blast_radius: Literal["single", "service", "account"]
    always_ask: bool
    proposed_by: dict[str, str]
    delegation_chain: list[dict[str, str]]
    delegated_by: str
    context_window: ContextWindow
    deadline: str
    timeout_secs: int
    fallback_on_timeout: Literal["auto_deny", "escalate", "auto_approve"]
    fallback_on_reject: Literal["notify", "rollback", "log_only"]
    escalation_chain: list[str]
    modification_allowed: bool
    checkpoint: Any


class Steering(TypedDict, total=False):
    """How this process waits for a call and runs it."""

    #: Seconds to wait before raising Pending. By default, until the request is settled.
    timeout: float | None
    #: Seconds of silence after which the gate calls the outcome unknown.
    lease: int
    #: Called when the call has to wait, and when its request changes.
    on_held: Callable[[Request], object]
    #: Called with the parameters after a failure, or a rejection whose fallback is rollback.
    undo: Callable[[Json], object]
    #: Turns what the function returned into whether it worked and the JSON to keep.
    report: Callable[[Any], tuple[bool, Any]]


class Options(Details, Steering, total=False):
    """Both."""


_ambient: ContextVar[Details] = ContextVar("fermata_details")


@contextmanager
def details(**fields: "Unpack[Details]") -> Iterator[None]:
    """Add fields to every call that is proposed inside the block. A call's own fields win."""
    token = _ambient.set({**_ambient.get({}), **fields})
    try:
        yield
    finally:
        _ambient.reset(token)


def ambient_details() -> Details:
    return _ambient.get({})


def encode(value: object) -> bytes:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


def build_call(tool: str, parameters: Mapping[str, Any], options: Mapping[str, Any]) -> Json:
    """Return a call as the gate takes it, sharing nothing with its arguments."""
    fields: Json = {**_ambient.get({}), **options}
    for name in Steering.__annotations__:
        fields.pop(name, None)
    action = {"tool_name": tool, "description": fields.pop("description", "")}
    try:
        call: Json = json.loads(encode({**fields, "action": action, "parameters": dict(parameters)}))
    except (TypeError, ValueError) as error:
        raise TypeError(f"a call to {tool} must be JSON, so that a person can be shown it: {error}") from error
    return call


def as_approved(given: Mapping[str, Any], approved: Json) -> Json:
    """Return the approved parameters, keeping each given value that still says the same, such as a tuple."""
    return {
        name: given[name] if name in given and encode(given[name]) == encode(v) else v for name, v in approved.items()
    }


def derived_key(*parts: object) -> str:
    """Return an idempotency key that is the same whenever a framework repeats a step."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
