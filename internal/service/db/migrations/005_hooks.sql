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
