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
