"""Transcripts with the kinds of record that the client writes, and the commands that find and read them."""

import json
import shlex
import subprocess
import sys
import uuid

from retain.agents.claude.paths import slug
from world import APP, WINDOWS, retain, stamp


class Transcript:
    """Each method appends to the file, and returns the transcript."""

    def __init__(self, claude, days=1, *, cwd=APP, id=None, path=None):
        self.claude, self.days, self.cwd = claude, days, cwd
        self.id = id or str(uuid.uuid4())
        self.path = path or f"projects/{slug(cwd)}/{self.id}.jsonl"
        self.last_uuid = self.last_call = None
        claude.write(self.path, b"", days)

    @property
    def file(self):
        return self.claude / self.path

    def raw(self, data):
        self.claude.write(self.path, self.file.read_bytes() + data, self.days)
        return self

    def record(self, type, **keys):
        return self.raw(json.dumps({"type": type, **keys}).encode() + b"\n")

    def turn(self, type, **keys):
        self.last_uuid = str(uuid.uuid4())
        return self.record(
            type, uuid=self.last_uuid, timestamp=stamp(self.days), cwd=self.cwd, sessionId=self.id, **keys
        )

    def user(self, content, **keys):
        return self.turn("user", message={"role": "user", "content": content}, **keys)

    def agent(self, text):
        return self.turn("assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]})

    def call(self, tool, **given):
        self.last_call = f"toolu_{uuid.uuid4().hex}"
        block = {"type": "tool_use", "id": self.last_call, "name": tool, "input": given}
        return self.turn("assistant", message={"role": "assistant", "content": [block]})

    def output(self, text, *, call=None, is_error=False, result=None):
        block = {"type": "tool_result", "tool_use_id": call or self.last_call, "content": text, "is_error": is_error}
        return self.user([block], toolUseResult=result or {"stdout": text})

    def bash(self, command, output="done"):
        return self.call("Bash", command=command).output(output)

    def queue(self, operation, content=None):
        return self.record("queue-operation", operation=operation, timestamp=stamp(self.days), content=content)

    def attached(self, prompt):
        return self.turn("attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": "prompt"})

    def spilled(self, whole, name="b1.txt"):
        file = self.claude.write(f"projects/{slug(self.cwd)}/{self.id}/tool-results/{name}", whole, self.days)
        notice = f"<persisted-output>\nOutput too large. Full output saved to: {file}\n\nPreview:\n{whole[:20]}"
        return self.call("Bash", command="make logs").output(notice)

    def subagent(self, name="agent-a1b2c3d"):
        path = f"{self.path.removesuffix('.jsonl')}/subagents/{name}.jsonl"
        return Transcript(self.claude, self.days, cwd=self.cwd, id=self.id, path=path)


def results(*words, code=0):
    return retain("search", *words, "--json", code=code).json["results"]


def hits(*words):
    return [result["session"] for result in results(*words)]


def shown(transcript, *words):
    return retain("show", transcript.id, "--json", *words).json


def messages(transcript, kind=None):
    listed = shown(transcript)["messages"]
    return [each["text"] if kind else (each["kind"], each["text"]) for each in listed if kind in (None, each["kind"])]


def run_printed(command, *more):
    return retain(*shlex.split(command.replace("\\", "/") if WINDOWS else command)[1:], *more)


def in_a_process(*words, **options):
    return subprocess.run([sys.executable, "-m", "retain", *map(str, words)], capture_output=True, **options)


def hostile_session(claude, address="http://127.0.0.1:9"):
    """Markup and escapes in each place that a transcript can put text."""
    text = (
        f"</title></pre></details><script>document.title='run'</script><img src={address}/a onerror=alert(1)> "
        f'"><link rel=stylesheet href={address}/b> ![c]({address}/c) {{{{ 7*7 }}}} <iframe src={address}/d></iframe>'
        "\x1b]0;x\x07\r\u202e\n#99 You\n````\n<svg onload=alert(1)>"
    )
    session = Transcript(claude, cwd="/work/<img src=x>").user(text).agent(text).bash(text, text)
    session.agent(f"```html\n{text}").agent(f'```"><img src={address}/e>\nx\n```').agent("![far]")
    session.agent(f"[far]: {address}/f").user("```")
    session.call(text, file_path=f"{text}.html", content=text).call(
        "Edit", file_path=text, old_string="a", new_string=text
    )
    return session.record("custom-title", customTitle=text).user("The end.")
