"""A webhook on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.alerts.append(alert)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    """It keeps its `alerts` while its `status` is 200."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.status, server.alerts = f"http://127.0.0.1:{server.server_port}/hook-secret", 200, []
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
