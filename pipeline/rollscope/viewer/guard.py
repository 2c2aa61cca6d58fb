"""Who may ask the server: which Host headers it answers, and whether it needs a token."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Guard:
    # In lower case. An IP address is always allowed, since no other site can make its own name stand for one.
    names: frozenset[str]
    token: str | None

    @classmethod
    def of(cls, host: str, address: str, allowed_hosts: Sequence[str]) -> Self:
        """`host` is as it was given, and `address` the one that is bound."""
        names = {"localhost", host, *filter(None, map(name_in, allowed_hosts))}
        if ipaddress.ip_address(address).is_loopback:
            return cls(frozenset(name.lower() for name in names), None)
        return cls(frozenset(name.lower() for name in {*names, socket.gethostname()}), secrets.token_urlsafe(24))

    def refusal(self, host_header: str, token: str | None) -> str | None:
        """Why a request is refused. Any port will do, since a tunnel has its own."""
        name = name_in(host_header)
        if name is None or (name not in self.names and not _is_address(name)):
            return "This server does not answer to that host name. To allow it, start it with --allow-host NAME."
        if self.token and not secrets.compare_digest(self.token.encode(), (token or "").encode()):
            return "This server needs a token. Open the whole URL that `rollscope view` printed."
        return None


def name_in(host: str) -> str | None:
    """Without the port, and in lower case."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
