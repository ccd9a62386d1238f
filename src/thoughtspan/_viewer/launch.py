"""The launch token, with which the user who started a viewer on loopback steers its runs.

It is new at each start, and lies beside the store in a file that only that user can read. A command
asks the viewer where the file is, and sends the token to no address but the one in the file.
"""

import contextlib
import json
import os
import secrets
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

_INFIX = "-launch-"


@dataclass(frozen=True, repr=False)
class Launch:
    address: str
    token: str
    file: Path

    @classmethod
    def new(cls, address: str, store: Path) -> "Launch":
        file = store.with_name(f"{store.name}{_INFIX}{urlsplit(address).port}")
        return cls(address, f"tsp_{secrets.token_urlsafe(32)}", file)

    @classmethod
    def read(cls, file: Path, address: str) -> "Launch | None":
        """None unless the file is that of a viewer on the address's port."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if file.name.endswith(f"{_INFIX}{urlsplit(address).port}") and file.is_file():
                found = json.loads(file.read_bytes())
                return cls(found["address"], found["token"], file)
        return None

    def accepts(self, secret: str) -> bool:
        return secrets.compare_digest(secret.encode(errors="replace"), self.token.encode())

    @contextlib.contextmanager
    def published(self) -> Iterator[None]:
        self._remove_leftovers()
        self.file.unlink(missing_ok=True)
        with open(os.open(self.file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump({"address": self.address, "token": self.token}, file)
        try:
            yield
        finally:
            self.file.unlink(missing_ok=True)

    def _remove_leftovers(self) -> None:
        """Those of viewers that were killed: their ports are free again."""
        prefix = self.file.name.rpartition("-")[0] + "-"
        for file in self.file.parent.iterdir():
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                if file.name.startswith(prefix):
                    url = urlsplit(json.loads(file.read_bytes())["address"])
                    family = socket.AF_INET6 if ":" in url.hostname else socket.AF_INET
                    socket.create_server((url.hostname, url.port), family=family).close()
                    file.unlink()


def link(address: str, token: str | None, path: str = "") -> str:
    """In the fragment, which a browser sends to no server. `path` is the page's, as /runs/ID."""
    if path:
        return f"{address}/#{path}{f'?token={token}' if token else ''}"
    return f"{address}/#token={token}" if token else address
