-- Times are milliseconds since 1970. The large columns come last, so that a list never reads them.
CREATE TABLE checks (
    seq           INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    status        TEXT NOT NULL CHECK (status IN ('queued', 'running', 'done')),
    target        TEXT NOT NULL,
    pr            INTEGER NOT NULL,
    head          TEXT NOT NULL,
    is_plan       INTEGER NOT NULL,
    attempts      INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    started_at    INTEGER,
    finished_at   INTEGER,
    verdict       TEXT NOT NULL DEFAULT '',
    error_code    TEXT NOT NULL DEFAULT '',
    error_message TEXT NOT NULL DEFAULT '',
    -- The size of the result and of the check's files.
    bytes         INTEGER NOT NULL DEFAULT 0,
    -- JSON. It is NULL once the check is done, and from the start if it held a secret.
    request       BLOB,
    -- JSON: the report, or the plan.
    result        BLOB
) STRICT;

CREATE INDEX checks_by_status ON checks (status, seq);
CREATE INDEX checks_by_age ON checks (finished_at, seq, bytes, id) WHERE finished_at IS NOT NULL;
