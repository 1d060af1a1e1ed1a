-- The keys beside the main one. A key that is revoked has no row.
CREATE TABLE keys (
    id       TEXT PRIMARY KEY,
    -- The SHA-256 of its secret, in hex. The secret has 192 random bits, so a slow hash would add nothing.
    digest   TEXT NOT NULL UNIQUE,
    -- JSON, in the shape of the REST answer.
    document TEXT NOT NULL
) STRICT;
