"""A relay in front of the S3 server, which notes each request."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager
from urllib.parse import unquote

REQUEST = re.compile(rb"(?s)(GET|HEAD|PUT|POST|DELETE) (/\S*) HTTP/1\.1\r\n(.*?)\r\n\r\n")
COPIED = re.compile(rb"(?i)x-amz-copy-source: (\S+)")


@contextmanager
def counting(port):
    """Gives its URL, and a list of each request's method and path. A copy also counts as `COPY` of its source."""
    requests = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                while chunk := (ready := select.select([self.request, server], [], [])[0][0]).recv(2**16):
                    if ready is self.request and (found := REQUEST.match(chunk)):
                        requests.append((found[1].decode(), unquote(found[2].decode())))
                        requests.extend(("COPY", unquote(source.decode())) for source in COPIED.findall(found[3]))
                    (server if ready is self.request else self.request).sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", requests
        finally:
            relay.shutdown()
