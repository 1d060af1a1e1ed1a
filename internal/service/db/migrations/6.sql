-- It stays empty for a report that was stored with none.
ALTER TABLE checks ADD COLUMN advice TEXT NOT NULL DEFAULT '';
