"""The store's tables, as the migrations that build them.

A released migration never changes: add another. `tests/viewer/stores` holds a store of each
version, which must keep opening.
"""

# "THSP", so that another program's database is never taken for ours.
APPLICATION_ID = 0x54485350

_FIRST = (
    # `sequence` numbers every change. Deletions up to `forgotten` are no longer listed.
    # `derivation` is the edition of rows.py that wrote `runs` and `steps`. A limit of 0 is none.
    """CREATE TABLE store (
        id TEXT NOT NULL, sequence INTEGER NOT NULL, forgotten INTEGER NOT NULL,
        derivation INTEGER NOT NULL,
        keep_days REAL NOT NULL, keep_runs INTEGER NOT NULL, keep_mb REAL NOT NULL
    )""",
    "INSERT INTO store VALUES (lower(hex(randomblob(6))), 0, 0, 1, 30, 100000, 5000)",
    # The record: OTLP protobuf as it came. An origin is a ResourceSpans with one empty scope.
    # `touched` and `renewed` are seconds since 1970. Only an open span has a lease.
    """CREATE TABLE traces (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        sequence INTEGER NOT NULL, touched REAL NOT NULL
    )""",
    "CREATE INDEX traces_by_age ON traces (touched)",
    """CREATE TABLE origins (
        key INTEGER PRIMARY KEY, trace INTEGER NOT NULL, data BLOB NOT NULL
    )""",
    "CREATE INDEX origins_by_trace ON origins (trace)",
    """CREATE TABLE spans (
        key INTEGER PRIMARY KEY, trace INTEGER NOT NULL, id TEXT NOT NULL,
        origin INTEGER NOT NULL, lease TEXT, data BLOB NOT NULL, UNIQUE (trace, id)
    )""",
    "CREATE INDEX spans_by_lease ON spans (lease) WHERE lease IS NOT NULL",
    "CREATE TABLE leases (id TEXT PRIMARY KEY, renewed REAL NOT NULL) WITHOUT ROWID",
    # Derived from the record, for traces that have a step. `summary`, `facts` and `place` are JSON.
    # `due` is when the verdict in the summary must be judged again.
    """CREATE TABLE runs (
        trace INTEGER PRIMARY KEY, id TEXT NOT NULL, sequence INTEGER NOT NULL,
        start REAL NOT NULL, status TEXT NOT NULL, name TEXT NOT NULL, service TEXT NOT NULL,
        conversation TEXT, resumes TEXT, failed_steps INTEGER NOT NULL,
        input_tokens REAL, output_tokens REAL, cost REAL, due REAL,
        words TEXT NOT NULL, summary TEXT NOT NULL
    )""",
    """CREATE INDEX runs_by_start ON runs (
        start, id, status, failed_steps, input_tokens, output_tokens, cost
    )""",
    "CREATE INDEX runs_by_sequence ON runs (sequence)",
    "CREATE INDEX runs_by_name ON runs (name, start, id)",
    "CREATE INDEX runs_by_service ON runs (service, start, id)",
    """CREATE INDEX runs_by_conversation ON runs (conversation, service, start, id)
        WHERE conversation IS NOT NULL""",
    "CREATE INDEX runs_by_pause ON runs (resumes, start, id) WHERE resumes IS NOT NULL",
    "CREATE INDEX runs_by_due ON runs (due) WHERE due IS NOT NULL",
    """CREATE TABLE steps (
        sequence INTEGER PRIMARY KEY, trace INTEGER NOT NULL, id TEXT NOT NULL,
        place TEXT NOT NULL, facts TEXT NOT NULL, UNIQUE (trace, id)
    )""",
    "CREATE INDEX steps_by_trace ON steps (trace)",
    "CREATE TABLE deletions (sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
    # Secrets are kept as SHA-256. A session is a browser that logged in with the named token.
    """CREATE TABLE tokens (
        name TEXT PRIMARY KEY, role TEXT NOT NULL, hash TEXT NOT NULL UNIQUE, created REAL NOT NULL
    )""",
    "CREATE TABLE sessions (hash TEXT PRIMARY KEY, token TEXT NOT NULL, expires REAL NOT NULL)",
)

# A store's version is the number of these that it has been through.
MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST,)
