"""What an adapter tells the approver about the conversation."""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal

from ._options import ContextWindow, Options, ambient_details
from ._records import Request

#: Who said what. A conversation is a sequence of these, oldest first.
Message = tuple[Literal["user", "model", "tool"], str]

_MAX_TEXT = 2000
_MAX_OUTPUTS = 3
_MAX_SHOWABLE = 1000
# A space, a character of a script that has none, or the comma after a JSON value.
_BOUNDARY = re.compile(r'[\s\u0e00-\u0eff\u2e80-\ud7ff\uff00-\uffef]|(?<=["}\]]),')


class Briefing:
    """Picks the user's request, the model's reason and recent tool output from a conversation.

    The gate masks the secrets that it recognises. It cannot recognise all, so an output is passed on only if it is
    known to come from a call that read no credentials.
    """

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._showable: dict[bytes, None] = {}

    def note(self, request: Request, output: str) -> None:
        """Remember what a call returned."""
        if self._enabled and all(effect["action"] != "credentials" for effect in request["effects"]):
            self._showable[_digest(output)] = None
            if len(self._showable) > _MAX_SHOWABLE:
                self._showable = dict.fromkeys(list(self._showable)[_MAX_SHOWABLE // 2 :])

    def add(self, options: Options, messages: Iterable[Message]) -> Options:
        """Return the options with the context added. What the caller has said there wins."""
        if not self._enabled:
            return options
        request, reason, outputs = "", "", list[str]()
        for role, text in messages:
            if role == "user":
                request, reason, outputs = text, "", []
            elif role == "model":
                reason = text
            else:
                reason = ""  # it was given for an earlier call
                outputs.append(text)
        found: ContextWindow = {
            "original_user_request": _start(request),
            "reasoning": _start(reason),
            "relevant_tool_outputs": [_start(o) for o in outputs[-_MAX_OUTPUTS:] if _digest(o) in self._showable],
        }
        found.update(options.get("context_window") or ambient_details().get("context_window", {}))
        return {**options, "context_window": found}


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def _start(text: str) -> str:
    """Cut between words or JSON values, since the gate could not mask a secret that a cut went through."""
    if len(text) > _MAX_TEXT:
        ends = [m.start() for m in _BOUNDARY.finditer(text, 0, _MAX_TEXT + 1)]
        end = ends[-1] if ends else 0
        # The password in a URL is told only by the @ after it.
        text = (text[:end] if text[end].isspace() else re.sub(r'://[^\s"]*$', "://", text[:end])) + " …"
    return text.encode(errors="replace").decode()
