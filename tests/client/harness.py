"""Drives a real Claude Code executable, offline, with a scripted stand-in for the Messages API.

Tests that use it are opt-in, and need Linux. Without root, use `unshare -rn`:

    RETAIN_TEST_CLIENT=/path/to/claude unshare -n sh -c 'ip link set lo up && .venv/bin/pytest tests/client'
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

VARIABLE = "RETAIN_TEST_CLIENT"
TIMEOUT = 120

# The client finds managed settings only in /etc. Each session gets a private overlay of /etc that holds the sandbox's.
WITH_MANAGED_SETTINGS = """
set -e
mount -t tmpfs none "$1" && mkdir "$1/upper" "$1/work"
mount -t overlay none -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" /etc
mkdir -p /etc/claude-code && mount --bind "$RETAIN_MANAGED_SETTINGS_DIR" /etc/claude-code
shift && exec "$@"
"""

needs_client = pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"{VARIABLE} does not name a Claude Code client")


@dataclass(frozen=True)
class Request:
    """One call that the client made to the model."""

    body: dict[str, Any]

    @property
    def is_turn(self) -> bool:
        """The client also makes side calls, such as for a title. They offer no tools."""
        return bool(self.body.get("tools"))

    @property
    def text(self) -> str:
        """All that the model would read: the system prompt, loaded files, hook output and the history."""
        return _flatten([self.body.get("system"), self.body.get("messages")])


class Call:
    """A reply in which the model calls a tool."""

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.tool, self.arguments = tool, arguments


Reply = str | Call
# The client waits while a function works out its reply, so a test can look at the live session from there.
Script = Iterable[Reply | Callable[[Request], Reply]]


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str
    turns: list[Request]

    @property
    def sent(self) -> str:
        return "\n".join(turn.text for turn in self.turns)


class Sandbox:
    """A temporary home and project, shared by the client and by retain. Neither inherits our environment."""

    def __init__(self, folder: Path) -> None:
        self.root = folder.resolve()
        self.home, self.project, scratch = self.root / "home", self.root / "project", self.root / "tmp"
        self.claude_dir = self.home / ".claude"
        self.managed, self._overlay = self.root / "managed", self.root / "overlay"
        for path in (self.claude_dir, self.project, scratch, self.managed, self._overlay):
            path.mkdir(parents=True, exist_ok=True)
        self.variables = {
            "PATH": os.defpath,
            "PYTHONPATH": str(Path(__file__).parents[2]),  # so that the hooks run this checkout
            "HOME": str(self.home),
            "TMPDIR": str(scratch),
            "CLAUDE_CONFIG_DIR": str(self.claude_dir),
            "CODEX_HOME": str(self.home / ".codex"),
            "GEMINI_CLI_HOME": str(self.home),
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(self.managed / "gemini.json"),
            "RCLONE_CONFIG": str(self.home / "rclone.conf"),
            "RETAIN_CONFIG_DIR": str(self.root / "retain-config"),
            "RETAIN_DATA_DIR": str(self.root / "retain-data"),
            "RETAIN_MANAGED_SETTINGS_DIR": str(self.managed),
            **{f"XDG_{kind.upper()}_HOME": str(self.home / kind) for kind in ("cache", "config", "data", "state")},
        }

    def retain(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return self._run([sys.executable, "-m", "retain", *arguments], {})

    def claude(
        self, prompt: str, *options: str, script: Script = (), variables: Mapping[str, str] | None = None
    ) -> Outcome:
        """Run one session. Each turn, a subagent's too, takes the next reply of the script."""
        require_isolation()
        model = _Model(script)
        with _serving(model) as url:
            offline = {
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "not-a-real-key",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            }
            private = ["unshare", "--mount", "sh", "-c", WITH_MANAGED_SETTINGS, "sh", self._overlay]
            command = [*private, os.path.abspath(os.environ[VARIABLE]), "-p", prompt, *options]
            done = self._run(command, {**(variables or {}), **offline})
        if model.failures:
            raise model.failures[0]
        return Outcome(done.returncode, done.stdout, done.stderr, model.turns)

    def after_the_sweep(self, _: Request) -> Reply:
        """A step of a script. It keeps the session open until the client's sweep, which comes some seconds in."""
        deadline = time.monotonic() + TIMEOUT / 2
        while not (self.claude_dir / ".last-cleanup").exists():
            assert time.monotonic() < deadline, "The client did not sweep."
            time.sleep(0.2)
        time.sleep(1)
        return "Done."

    def _run(self, command: list[str | Path], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.project,
            env={**self.variables, **variables},
            input="",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
        )


def require_isolation() -> None:
    if others := sorted({name for _, name in socket.if_nameindex()} - {"lo"}):
        raise RuntimeError(
            f"The client was not started, because it could reach a network through {', '.join(others)}. "
            "Run the tests under: unshare -n sh -c 'ip link set lo up && ...'"
        )


def _flatten(value: object) -> str:
    match value:
        case str():
            return value
        case dict():
            return _flatten(list(value.values()))
        case list():
            return "\n".join(filter(None, map(_flatten, value)))
    return ""


class _Model:
    def __init__(self, script: Script) -> None:
        self._script = deque(script)
        self.turns: list[Request] = []
        self.failures: list[Exception] = []

    def reply(self, request: Request) -> Reply:
        if request.is_turn:
            self.turns.append(request)
            with suppress(IndexError):
                step = self._script.popleft()
                try:
                    return step(request) if callable(step) else step
                except Exception as error:  # on the server's thread, a failed assertion would go unseen
                    self.failures.append(error)
        return "Done."


def _encode(reply: Reply, request: Request) -> tuple[str, str]:
    """The content type and body of a response."""
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": reply.tool, "input": {}}
        whole, reason = {"input": reply.arguments}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block = {"type": "text", "text": ""}
        whole, reason = {"text": reply}, "end_turn"
        delta = {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "usage": usage}
    message |= {"model": request.body.get("model"), "content": [], "stop_reason": None}
    if not request.body.get("stream"):
        return "application/json", json.dumps(message | {"content": [block | whole], "stop_reason": reason})
    events = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
        "message_stop": {},
    }
    frames = (f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n" for name, fields in events.items())
    return "text/event-stream", "".join(frames)


@contextmanager
def _serving(model: _Model) -> Iterator[str]:
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            data = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if urlsplit(self.path).path != "/v1/messages":
                return self.send_error(404)
            request = Request(json.loads(data))
            content_type, body = _encode(model.reply(request), request)
            with suppress(ConnectionError):  # the client does not wait for its side calls when it exits
                self.send_response(200)
                self.send_header("Content-Type", content_type)
                self.end_headers()
                self.wfile.write(body.encode())
            return None

        def log_message(self, *_: object) -> None:
            """Keep the access log out of the test's output."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
