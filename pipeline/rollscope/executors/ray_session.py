"""Connects to a Ray cluster that is already running. It never starts one."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from rollscope.errors import RollscopeError, UsageError, import_extra

_HIGHEST_PORT = 65535
_LONGEST_MESSAGE = 300


def import_ray() -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    return import_extra("ray", "ray")


@contextmanager
def ray_session(address: str | None) -> Iterator[None]:
    """A connection for the length of the block. One that the caller has opened is used, and left open."""
    ray = import_ray()
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, cluster_address(address))
        yield


def cluster_address(given: str | None) -> str:
    """'auto' or HOST:PORT. Ray takes some other words, such as 'local', as an order to start a cluster."""
    if given and given != "auto":
        address, origin = given, "--ray-address"
    else:
        address, origin = os.environ.get("RAY_ADDRESS") or "auto", "$RAY_ADDRESS"
    if address != "auto" and not _is_host_and_port(address):
        raise UsageError(
            f"{origin} '{address}' is neither HOST:PORT nor 'auto'. Give the address that `ray start --head` printed, "
            "and run rollscope on a node of that cluster."
        )
    return address


def one_line(error: Exception) -> str:
    """The start of one of Ray's messages, which can run to pages."""
    return " ".join(str(error).split())[:_LONGEST_MESSAGE]


def _is_host_and_port(address: str) -> bool:
    host, _, port = address.rpartition(":")
    return bool(host) and "/" not in host and port.isdecimal() and int(port) <= _HIGHEST_PORT


def _connect(ray: ModuleType, address: str) -> None:
    on_stop = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":
            # Ray would keep trying a dead address for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        # Workers' logs would go to stdout, among the results.
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise RollscopeError(
            f"Cannot join a Ray cluster at '{address}' ({one_line(error)}). rollscope starts none: "
            "run it on a node of a running cluster, name that with --ray-address, or use --executor local."
        ) from error
    finally:
        # Ray installs a handler of its own, which exits without a word.
        if on_stop is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_stop)
