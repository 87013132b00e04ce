"""One HTTP exchange with the gate, blocking or not."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ._errors import FermataError, Problem, Unreachable
from ._records import Json, T


def credentials(url: str | None, token: str | None) -> tuple[str, str]:
    """Fill in what is missing from the environment, then from what ``fermata serve`` saved."""
    url = (url or os.environ.get("FERMATA_URL", "")).strip().rstrip("/")
    token = (token or os.environ.get("FERMATA_TOKEN", "")).strip()
    saved = {} if url and token else _saved()
    if not token and url in ("", saved.get("url")):  # that token is for no other gate to see
        token = saved.get("agent_token", "")
    url = url or saved.get("url", "http://127.0.0.1:7420")
    if not token:
        raise FermataError("no gate is set up: run `fermata serve`, or set FERMATA_URL and FERMATA_TOKEN")
    if not (token.isascii() and token.isprintable()):
        raise FermataError("the token contains a line break or another character that no token has")
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise FermataError(f"the gate's address {url!r} is not an http:// or https:// URL")
    return url, token


def _saved() -> Json:
    folder = {"win32": os.environ.get("APPDATA"), "darwin": "~/Library/Application Support"}.get(sys.platform)
    path = Path(folder or os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "fermata/credentials.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise FermataError(f"reading {path}: {error}") from error


class Transport:
    """Blocks its caller. Its coroutines never suspend, so ``block`` can run them."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def exchange(self, method: str, path: str, body: bytes | None, timeout: float) -> Any:
        return self._exchange(self._connection(timeout), method, path, body)

    def _connection(self, timeout: float) -> HTTPConnection:
        kind = HTTPSConnection if urlsplit(self.url).scheme == "https" else HTTPConnection
        return kind(urlsplit(self.url).netloc, timeout=timeout)

    def _exchange(self, connection: HTTPConnection, method: str, path: str, body: bytes | None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request(method, urlsplit(self.url).path + path, body, headers)
            with connection.getresponse() as answer:
                status, data, pause = answer.status, answer.read(), answer.getheader("Retry-After", "")
        except (OSError, HTTPException) as error:
            raise Unreachable(self.url, error) from error
        finally:
            connection.close()
        if status >= 500:
            raise Unreachable(self.url, f"it answered {status}")
        problem = Problem(status, "", f"{self.url} answered {status}, and not like a Fermata gate")
        with suppress(ValueError, KeyError, TypeError):
            value = json.loads(data) if data else None
            if status < 300:
                return value
            if value:
                problem = Problem(status, value["code"], value["detail"])
        problem.retry_after = int(pause) if status == 429 and pause.isdecimal() else None
        raise problem


class AsyncTransport(Transport):
    """Gives each exchange a thread. Long waits would fill the event loop's small pool."""

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def exchange(self, method: str, path: str, body: bytes | None, timeout: float) -> Any:
        connection = self._connection(timeout)
        answer: Future[Any] = Future()

        def work() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(self._exchange(connection, method, path, body))
                except Exception as error:
                    answer.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            if sock := connection.sock:
                with suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)
            raise


def block(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends. This is how both clients share one set of rules."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    steps.close()
    raise TypeError("an async function needs AsyncFermata")
