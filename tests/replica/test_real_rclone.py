"""A replica on real S3 and SFTP servers, on loopback. RETAIN_TEST_SERVERS=1 turns these on."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress

import pytest
from moves import become, configure_remotes, flip_a_bit, needs_rclone, project, rclone, sessions_of, store_of

from world import ANYWHERE, apply, retain

pytestmark = [needs_rclone, pytest.mark.skipif(not os.environ.get("RETAIN_TEST_SERVERS"), reason="is opt-in")]
LOOPBACK = "127.0.0.1"
SIGN_IN = {"s3": ["--auth-key", "ann,secret"], "sftp": ["--user", "ann", "--pass", "secret"]}


class Line:
    """A relay in front of a server. It goes dead once `budget` bytes have been sent."""

    def __init__(self, server_port):
        self.server_port, self.budget = server_port, float("inf")
        self.listener = socket.create_server((LOOPBACK, 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                server = socket.create_connection((LOOPBACK, self.server_port))
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and self.budget > 0:
                self.budget -= len(data)
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()


@pytest.fixture(params=["s3", "sftp"])
def served(request, tmp_path):
    """The server's folder, the line to it, and the section for rclone's configuration."""
    folder, kind = tmp_path / "served", request.param
    (folder / "bucket").mkdir(parents=True)
    with socket.create_server((LOOPBACK, 0)) as spare:
        port = spare.getsockname()[1]
    options = ["--addr", f"{LOOPBACK}:{port}", "--cache-dir", tmp_path / "cache", *SIGN_IN[kind]]
    server = subprocess.Popen(["rclone", "serve", kind, folder, *options], stderr=subprocess.DEVNULL)
    for _ in range(300):
        with suppress(OSError), socket.create_connection((LOOPBACK, port)):
            break
        time.sleep(0.1)
    line = Line(port)
    sections = {
        "s3": f"provider = Rclone\nendpoint = http://{LOOPBACK}:{line.port}\n"
        "access_key_id = ann\nsecret_access_key = secret",
        "sftp": f"host = {LOOPBACK}\nport = {line.port}\nuser = ann\npass = {rclone('obscure', 'secret').strip()}",
    }
    yield folder, line, f"[server]\ntype = {kind}\n{sections[kind]}\n"
    line.listener.close(), server.terminate(), server.wait()


def test_a_dropped_connection_a_flipped_bit_and_a_lost_home(claude, archive, home, served, monkeypatch):
    folder, line, section = served
    app = project(claude, home / "app", ["a"])
    notes = app.files()
    configure_remotes("server:bucket", section)
    retain("init", "--replica", "vault:", "--copy-recent", "--yes")
    assert "ok  second-disk" in retain("status").out
    id = claude.session(40, os.urandom(1_000_000).hex(), cwd=str(app.project))
    apply()

    line.budget = 500_000
    assert "Nothing is lost" in retain("archive", "push", code=1).err
    line.budget = float("inf")
    assert retain("archive", "push", "--json").json["ok"]

    flip_a_bit(max((file for file in folder.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size))
    assert len(retain("archive", "push", "--thorough", "--json").json["mended"]) == 1

    new = become(monkeypatch, home.parent / "bo", "new-laptop")
    shutil.rmtree(home)
    configure_remotes("server:bucket", section)
    retain("recover", "--from", "vault:", *ANYWHERE, "--yes")
    retain("archive", "restore", id, "--yes")
    assert (store_of(new, new.root.parent / "app"), sessions_of(new, new.root.parent / "app")) == (notes, {id})
