-- Repositories take turns in the queue. It is empty in a row from before this column.
ALTER TABLE checks ADD COLUMN repository TEXT NOT NULL DEFAULT '';
-- The service finds the credential of such a check's fetch anew at each start.
ALTER TABLE checks ADD COLUMN submitted INTEGER NOT NULL DEFAULT 0;
-- A check that is held has a result that somebody still needs, and is not removed.
ALTER TABLE checks ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
-- The worker of the latest attempt, and the word that its writes must bear.
ALTER TABLE checks ADD COLUMN worker TEXT NOT NULL DEFAULT '';
ALTER TABLE checks ADD COLUMN lease TEXT NOT NULL DEFAULT '';
-- From here on, request outlasts the check's run, unless it names an upload.

DROP INDEX checks_by_age;
CREATE INDEX checks_by_age ON checks (finished_at, seq) WHERE finished_at IS NOT NULL AND NOT held;

-- One row: the sums over the checks in that index, so that retention never reads them all.
CREATE TABLE kept_checks (number INTEGER NOT NULL, size INTEGER NOT NULL) STRICT;
INSERT INTO kept_checks SELECT count(*), coalesce(sum(bytes), 0) FROM checks WHERE finished_at IS NOT NULL;

CREATE TRIGGER check_kept AFTER UPDATE OF finished_at, held ON checks
WHEN new.finished_at IS NOT NULL AND NOT new.held AND (old.finished_at IS NULL OR old.held) BEGIN
    UPDATE kept_checks SET number = number + 1, size = size + new.bytes;
END;

CREATE TRIGGER check_removed AFTER DELETE ON checks WHEN old.finished_at IS NOT NULL AND NOT old.held BEGIN
    UPDATE kept_checks SET number = number - 1, size = size - old.bytes;
END;
