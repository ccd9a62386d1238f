"""Opens a store, and brings it up to date."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from thoughtspan._viewer.store import rows, schema

_BUSY_SECONDS = 10
_WAL_BYTES = 16 * 1024 * 1024


class StoreError(Exception):
    """The message names the cause."""


def default_path() -> Path:
    return platformdirs.user_data_path("thoughtspan", appauthor=False) / "runs.db"


class Database:
    """Several processes may use one at a time."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, create: bool = True) -> None:
        self.path = default_path() if path is None else Path(path).expanduser().absolute()
        try:
            if not self.path.exists():
                if not create:
                    raise StoreError("there is no such file")
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)  # It will hold prompts.
            with contextlib.closing(self.connect()) as db:
                _migrate(db)
                self.id: str = db.execute("SELECT id FROM store").fetchone()[0]
        except (OSError, sqlite3.Error, StoreError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot open the store {self.path}: {cause}") from None

    def connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # A commit survives a power cut, and what is deleted is overwritten.
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        return db

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One moment's state, which holds up no writer."""
        with explained("read"), contextlib.closing(self.connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with explained("write to"), contextlib.closing(self.connect()) as db, transaction(db):
            yield db


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    with explained("write to"), db:
        db.execute("BEGIN IMMEDIATE")
        _version(db)  # A newer release may have migrated it since we opened it.
        yield


@contextlib.contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        # A quota or a limit on a file's size is reported as an I/O error.
        hint = "; the disk may be full" if "I/O" in str(error) else ""
        raise StoreError(f"cannot {action} the store: {error}{hint}") from error


def _version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(schema.MIGRATIONS):
        raise StoreError(
            f"the store has schema version {version}, and this release knows only up to "
            f"{len(schema.MIGRATIONS)}; upgrade thoughtspan, or name another file with --db"
        )
    return version


def _migrate(db: sqlite3.Connection) -> None:
    owner, tables = db.execute(
        "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
    ).fetchone()
    if owner != schema.APPLICATION_ID and (owner or tables):
        raise StoreError("it is another program's database")
    if _version(db) == len(schema.MIGRATIONS):
        return
    if not tables:
        _prepare(db)
    with transaction(db):
        version = _version(db)
        for migration in schema.MIGRATIONS[version:]:
            for statement in migration:
                db.execute(statement)
        if version == 0:  # It has no rows to derive again.
            db.execute("UPDATE store SET derivation = ?", (rows.DERIVATION,))
        db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")


def _prepare(db: sqlite3.Connection) -> None:
    """Another process may be creating it too, and SQLite does not wait for this lock."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            for setting in ("page_size = 8192", "auto_vacuum = INCREMENTAL", "journal_mode = WAL"):
                db.execute(f"PRAGMA {setting}")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
