"""Runs the application on a port, in a thread of its own."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from rollscope.errors import UsageError

DEFAULT_PORT = 7655
# The address of a view can name thousands of trials.
_LONGEST_REQUEST = 1_000_000


def listening_socket(host: str, port: int | None) -> socket.socket:
    """Without a port, the usual one, or any that is free if that is taken."""
    if port is not None and not 0 <= port < 2**16:
        raise UsageError("--port is a number from 0 to 65535, where 0 takes any that is free.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:
        if port is None:
            return listening_socket(host, 0)
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error


def url_of(listener: socket.socket, token: str | None) -> str:
    address, port = listener.getsockname()[:2]
    host = socket.gethostname() if address in ("0.0.0.0", "::") else address
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={token}" if token else "")


@contextmanager
def serving(app: Starlette, listener: socket.socket) -> Iterator[None]:
    """It keeps no log of requests, which would have the token."""
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=_LONGEST_REQUEST,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="rollscope-view", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
