"""A web server on this machine that stands in for the authors' hosts."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Mirror(ThreadingHTTPServer):
    """Serves `files` by path. `fault` is "cut", "silent", "stalled" or "no length"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        self.fault = None
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if self.path not in server.files:
            self.send_error(404)
            return
        content = server.files[self.path]
        if server.fault != "silent":
            self.send_response(200)
            if server.fault != "no length":
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100] if server.fault in ("cut", "stalled") else content)
        if server.fault in ("silent", "stalled"):
            server.closing.wait()

    def log_message(self, *args):
        """Keep requests out of the tests' output."""


@pytest.fixture(autouse=True, name="mirror")
def serve_mirror(monkeypatch):
    """Sends every download of a test module that imports this to a `Mirror`."""
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        monkeypatch.setenv("L2D_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.closing.set()
        server.shutdown()
