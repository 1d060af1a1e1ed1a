PRAGMA page_size = 16384;
-- So that removing a file gives its space back to the host.
PRAGMA auto_vacuum = full;
BEGIN;
PRAGMA user_version = 1;

-- It has one row. The time is in Unix nanoseconds, and the last two are the sums over nodes.
CREATE TABLE volume (
	size_mib   INTEGER NOT NULL,
	created_at INTEGER NOT NULL,
	bytes      INTEGER NOT NULL DEFAULT 0,
	entries    INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Every node's parent is a folder. The top folder, ".", has a row only once its owner or mode has been set.
CREATE TABLE nodes (
	id       INTEGER PRIMARY KEY,
	path     TEXT NOT NULL UNIQUE,
	target   TEXT NOT NULL,
	-- st_mode
	mode     INTEGER NOT NULL,
	uid      INTEGER NOT NULL,
	gid      INTEGER NOT NULL,
	modified INTEGER NOT NULL,
	size     INTEGER NOT NULL,
	sha256   BLOB NOT NULL,
	-- What it counts for against the limit.
	bytes    INTEGER NOT NULL,
	entries  INTEGER NOT NULL
) STRICT;

CREATE TABLE chunks (
	node  INTEGER NOT NULL,
	start INTEGER NOT NULL,
	data  BLOB NOT NULL,
	PRIMARY KEY (node, start)
) STRICT;

CREATE TRIGGER added AFTER INSERT ON nodes BEGIN
	UPDATE volume SET bytes = bytes + new.bytes, entries = entries + new.entries;
END;

CREATE TRIGGER removed AFTER DELETE ON nodes BEGIN
	UPDATE volume SET bytes = bytes - old.bytes, entries = entries - old.entries;
	DELETE FROM chunks WHERE node = old.id;
END;
