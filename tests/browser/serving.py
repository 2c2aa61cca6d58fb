"""Servers on loopback for the browsers to open."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from rollscope.api.view import Viewing, viewer_of
from rollscope.options import IngestOptions
from rollscope.query.selection import Selection
from rollscope.views.context import Settings


def viewer_on(data, title=None):
    return viewer_of(Viewing(data, Selection.of(None, None, None, False), IngestOptions(), Settings(title), port=0))


@contextmanager
def following(folder):
    """The URL of a viewer that reads the folder as it grows."""
    with viewer_on(folder) as viewer:
        reader = threading.Thread(target=lambda: list(viewer.follow()))
        reader.start()
        try:
            yield viewer.url
        finally:
            viewer.stop.set()
            reader.join()


@contextmanager
def behind_proxy(url, prefix):
    """The URL of a proxy that strips the prefix, and has nothing outside it."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(prefix):
                self.send_error(404)
                return
            with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
                connection.request("GET", "/" + self.path.removeprefix(prefix))
                answer = connection.getresponse()
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(answer.read())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{prefix}"
        finally:
            proxy.shutdown()
