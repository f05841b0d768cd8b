"""A proxy on loopback that makes the test's own S3 server behave as other servers do."""

import http.client
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextmanager
def proxy(endpoint, refuse=lambda request: None):
    """Run a proxy for `endpoint`, and yield its URL and a list of its response bodies' sizes.

    `refuse(request)` may block, and may return an HTTP status and an S3 error code to answer with.
    """
    sizes = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            """Forward one request, or answer it with the error from `refuse`."""
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if refusal := refuse(self):
                status, content = refusal[0], f"<Error><Code>{refusal[1]}</Code></Error>".encode()
                headers = [("Content-Length", str(len(content)))]
            else:
                connection = http.client.HTTPConnection(urlsplit(endpoint).netloc)
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                status, content = response.status, response.read()
                headers = [h for h in response.getheaders() if h[0] != "Transfer-Encoding"]
                if response.chunked:
                    headers.append(("Content-Length", str(len(content))))
                connection.close()
            sizes.append(len(content))
            with suppress(OSError):  # the client may have given up
                self.send_response_only(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Handler.disable_nagle_algorithm = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sizes
        finally:
            server.shutdown()
