"""Tells by its spelling alone whether a host is this machine."""

import contextlib
import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


def is_local(address: str) -> bool:
    """Of a URL to connect to, where `0.0.0.0` too is this machine."""
    host = (urlsplit(address).hostname or "").rstrip(".")
    return is_loopback(host) or host in ("0.0.0.0", "::")
