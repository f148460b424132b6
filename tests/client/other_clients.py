"""Drives a real Codex CLI or Gemini CLI, offline, against a stand-in for its model.

Tests that use it are opt-in, and need Linux. Gemini CLI also needs `node` on the PATH:

    RETAIN_TEST_CODEX=/path/to/codex RETAIN_TEST_GEMINI=/path/to/gemini \\
        unshare -rn sh -c 'ip link set lo up && .venv/bin/pytest tests/client'
"""

import json
import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import TIMEOUT, Sandbox, require_isolation

ANSWER = "The heron has answered."


def needs(variable):
    return pytest.mark.skipif(not os.environ.get(variable), reason=f"{variable} does not name a client")


@contextmanager
def serving(answer):
    """`answer` turns the body of a request into the events of a response."""

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            frames = "".join(f"data: {json.dumps(event)}\n\n" for event in answer(body))
            with suppress(ConnectionError):
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                self.wfile.write(frames.encode())

        def log_message(self, *_):
            """Keep the access log out of the test's output."""

    require_isolation()
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


class Client:
    def __init__(self, folder, variable):
        self.sandbox = Sandbox(folder)
        self.project, self.requests = self.sandbox.project, []
        self.program = os.path.abspath(os.environ[variable])
        self.variables = {**self.sandbox.variables, "PATH": os.environ["PATH"]}

    def start(self, *words, stdin=subprocess.DEVNULL):
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program, *words], cwd=self.project, env=self.variables, text=True, **pipes)

    def run(self, *words):
        self.requests.clear()
        with self.start(*words) as child:
            try:
                out, err = child.communicate(timeout=TIMEOUT)
            finally:
                child.kill()
        return subprocess.CompletedProcess(words, child.returncode, out, err)

    @property
    def sent(self):
        """All that the model got during the last command."""
        return json.dumps(self.requests)

    def retain(self, *words, code=0):
        done = self.sandbox.retain(*words, "--json")
        assert done.returncode == code, done
        return json.loads(done.stdout)

    def archive_all(self, agent):
        place = self.sandbox.root / "archive"
        self.retain("init", "--archive", place, "--compress", "--allow-same-volume", "--allow-volatile", "--yes")
        return self.retain("apply", "--agent", agent, "--older-than", "0h", "--keep-last", "0", "--yes")


class Codex(Client):
    """A prompt with RUN gets a shell command, one with SPAWN a subagent, and one with WAIT waits for `go_on`."""

    def __init__(self, folder):
        super().__init__(folder, "RETAIN_TEST_CODEX")
        self.root = self.sandbox.home / ".codex"
        self.root.mkdir()
        self.is_waiting, self.go_on = threading.Event(), threading.Event()

    def configure(self, url, features=""):
        self.url = url
        off = "".join(f"{name} = false\n" for name in ("plugins", "apps", "daemon_auto_start"))
        (self.root / "config.toml").write_text(
            f'model = "m"\nmodel_provider = "own"\n[analytics]\nenabled = false\n[features]\n{off}{features}\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
        )

    def answer(self, body):
        self.requests.append(body)
        last, number = body["input"][-1], os.urandom(4).hex()
        prompt = json.dumps(last) if last.get("role") == "user" else ""
        item = {
            "type": "message",
            "role": "assistant",
            "id": number,
            "content": [{"type": "output_text", "text": ANSWER}],
        }
        call = {"type": "function_call", "call_id": number}
        if "WAIT" in prompt:
            self.is_waiting.set()
            self.go_on.wait(TIMEOUT)
        elif "RUN" in prompt:
            item = call | {"name": "exec_command", "arguments": json.dumps({"cmd": "echo plover$((6*7))"})}
        elif "SPAWN" in prompt:
            task = json.dumps({"message": "count the curlews"})
            item = call | {"name": "spawn_agent", "namespace": "multi_agent_v1", "arguments": task}
        elif "agent_id" in str(last.get("output")):
            wait = json.dumps({"targets": [json.loads(last["output"])["agent_id"]]})
            item = call | {"name": "wait_agent", "namespace": "multi_agent_v1", "arguments": wait}
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": number}},
        ]

    def ask(self, *words):
        return self.run("exec", "--skip-git-repo-check", "--json", *words)

    def new(self, *words):
        """Returns the id of the thread."""
        done = self.ask(*words)
        assert done.returncode == 0, done
        return json.loads(done.stdout.splitlines()[0])["thread_id"]

    def threads(self):
        """The ids in the names of its rollouts."""
        return {path.name[28:64] for path in self.root.glob("*sessions/**/rollout-*")}

    @contextmanager
    def server(self):
        """The app server, as the desktop app talks to it. This gives a function that makes one call."""
        with self.start("app-server", stdin=subprocess.PIPE) as child:
            watchdog = threading.Timer(TIMEOUT, child.kill)
            watchdog.start()

            def call(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=child.stdin, flush=True)
                reply = next(each for each in map(json.loads, child.stdout) if each.get("id") == method)
                assert "result" in reply, reply
                return reply["result"]

            try:
                call("initialize", clientInfo={"name": "test", "version": "0"}, capabilities={"experimentalApi": True})
                yield call
            finally:
                child.communicate()
                watchdog.cancel()


class Gemini(Client):
    def __init__(self, folder):
        super().__init__(folder, "RETAIN_TEST_GEMINI")
        self.root = self.sandbox.home / ".gemini"
        self.root.mkdir()
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        (self.root / "settings.json").write_text(json.dumps(settings))

    def configure(self, url):
        self.variables |= {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def answer(self, body):
        self.requests.append(body)
        return [{"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}, "finishReason": "STOP"}]}]

    def ask(self, prompt, *words):
        return self.run("-m", "gemini-2.5-flash", "-p", prompt, *words)

    def chats(self):
        return sorted(self.root.glob("tmp/*/chats/session-*"))
