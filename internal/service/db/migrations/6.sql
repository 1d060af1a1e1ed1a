-- These stay empty for a report that was stored with no advice.
ALTER TABLE checks ADD COLUMN advice TEXT NOT NULL DEFAULT '';
-- A JSON list of the kinds and levels of a report's findings, each with its count.
ALTER TABLE checks ADD COLUMN findings TEXT NOT NULL DEFAULT '[]';

-- When a service last listened for each forge's events.
CREATE TABLE hook_sites (
    forge       TEXT PRIMARY KEY,
    listened_at INTEGER NOT NULL
) STRICT;
