-- A document is JSON in the shape of the REST answer. None holds a variable's value.
CREATE TABLE sandboxes (
    id         TEXT PRIMARY KEY,
    -- In Unix milliseconds, and null while the sandbox lives.
    deleted_at INTEGER,
    document   TEXT NOT NULL,
    -- The network log, written when the sandbox ends.
    requests   TEXT
) STRICT;

CREATE INDEX sandboxes_by_end ON sandboxes (deleted_at);

CREATE TABLE commands (
    sandbox  TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    id       INTEGER NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (sandbox, id)
) STRICT, WITHOUT ROWID;

-- Times are milliseconds since 1970.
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
    -- JSON. It is NULL if it held a secret and, once the check is done, if it names an upload.
    request       BLOB,
    -- JSON: the report, or the plan.
    result        BLOB,
    -- Repositories take turns in the queue.
    repository    TEXT NOT NULL DEFAULT '',
    -- The service finds the credential of such a check's fetch anew at each start.
    submitted     INTEGER NOT NULL DEFAULT 0,
    -- A check that is held has a result that somebody still needs, and is not removed.
    held          INTEGER NOT NULL DEFAULT 0,
    -- The worker of the latest attempt, and the word that its writes must bear.
    worker        TEXT NOT NULL DEFAULT '',
    lease         TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE INDEX checks_by_status ON checks (status, seq);
CREATE INDEX checks_by_age ON checks (finished_at, seq) WHERE finished_at IS NOT NULL AND NOT held;

-- One row: the sums over the checks in that index, so that retention never reads them all.
CREATE TABLE kept_checks (number INTEGER NOT NULL, size INTEGER NOT NULL) STRICT;
INSERT INTO kept_checks VALUES (0, 0);

CREATE TRIGGER check_kept AFTER UPDATE OF finished_at, held ON checks
WHEN new.finished_at IS NOT NULL AND NOT new.held AND (old.finished_at IS NULL OR old.held) BEGIN
    UPDATE kept_checks SET number = number + 1, size = size + new.bytes;
END;

CREATE TRIGGER check_removed AFTER DELETE ON checks WHEN old.finished_at IS NOT NULL AND NOT old.held BEGIN
    UPDATE kept_checks SET number = number - 1, size = size - old.bytes;
END;

-- The keys beside the main one. A key that is revoked has no row.
CREATE TABLE keys (
    id       TEXT PRIMARY KEY,
    -- The SHA-256 of its secret, in hex. The secret has 192 random bits, so a slow hash would add nothing.
    digest   TEXT NOT NULL UNIQUE,
    -- JSON, in the shape of the REST answer.
    document TEXT NOT NULL
) STRICT;

-- The deliveries that were accepted, by a digest of their ID and body.
CREATE TABLE hook_deliveries (
    digest      BLOB PRIMARY KEY,
    received_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX hook_deliveries_by_age ON hook_deliveries (received_at);

-- One row for each pull or merge request that an event has named.
CREATE TABLE hook_pulls (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    forge       TEXT NOT NULL,
    project     TEXT NOT NULL COLLATE NOCASE,
    number      INTEGER NOT NULL,
    -- How many events there were, and what the last to arrive said.
    events      INTEGER NOT NULL,
    said_head   TEXT NOT NULL,
    said_closed INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    -- How often another request with the same head has left its status behind.
    shadows     INTEGER NOT NULL DEFAULT 0,
    -- When to tend it next; NULL if nothing is left to do. A change of wakes keeps a turn that is under way from putting it off.
    due_at      INTEGER,
    wakes       INTEGER NOT NULL DEFAULT 0,
    -- Turns in a row that failed.
    failures    INTEGER NOT NULL DEFAULT 0,
    -- Where the forge says that it points; empty once it is closed.
    head        TEXT NOT NULL DEFAULT '',
    -- JSON: its heads, their checks, and what the forge has of them.
    progress    TEXT NOT NULL DEFAULT '{}',
    UNIQUE (forge, project, number)
) STRICT;

CREATE INDEX hook_pulls_due ON hook_pulls (forge, due_at, failures) WHERE due_at IS NOT NULL;
CREATE INDEX hook_pulls_by_head ON hook_pulls (head);
CREATE INDEX hook_pulls_by_age ON hook_pulls (received_at);
