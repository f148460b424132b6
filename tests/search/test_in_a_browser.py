"""The exported page, in headless Chromium. It is skipped where that is not installed."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from transcripts import hostile_session
from world import retain

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


@pytest.fixture
def server():
    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            """Keep the access log out of the test's output."""

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
        yield server
        server.shutdown()


def as_loaded(page):
    """The browser can resolve no name, so it reaches nothing but the test's server."""
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={page.parent / 'browser'}"]
    done = subprocess.run([BROWSER, *flags, "--dump-dom", page.as_uri()], capture_output=True, timeout=90, check=True)
    return done.stdout.decode()


def test_hostile_text_runs_nothing_and_loads_nothing(claude, home, server):
    address = f"http://127.0.0.1:{server.server_port}"
    page = home / "page.html"
    retain("show", hostile_session(claude, address).id, "--all", "--out", page)
    # Without its content policy, so that it is the escaping which is tested.
    bare = page.read_text(encoding="utf-8").replace("Content-Security-Policy", "x")
    page.write_text(bare.replace("</main>", f'<img src="{address}/control"></main>'), encoding="utf-8")
    loaded = as_loaded(page)
    assert server.requests == ["/control"]
    assert "<title>run</title>" not in loaded
    assert "The end." in loaded
