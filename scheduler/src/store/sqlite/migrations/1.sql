-- One row.
CREATE TABLE meta (
    commits   INTEGER NOT NULL,
    key_check BLOB NOT NULL     -- nothing, sealed: tells a wrong key from damage
) STRICT;

-- The core's records. The parts of the key that a kind does not use are 0 or ''.
-- The tables with bodies have row ids, so that a search never reads through a large body.
CREATE TABLE records (
    kind     INTEGER NOT NULL,
    resource INTEGER NOT NULL,
    number   INTEGER NOT NULL,  -- of a run or a generation
    task     INTEGER NOT NULL,
    scope    TEXT NOT NULL,     -- a Secret's namespace or a Blueprint's version
    name     TEXT NOT NULL,
    sealed   INTEGER NOT NULL,
    checksum INTEGER NOT NULL,  -- CRC-32 of the key, `sealed` and the body
    body     BLOB NOT NULL,
    UNIQUE (kind, resource, number, task, scope, name)
) STRICT;

CREATE TABLE logs (
    id       INTEGER PRIMARY KEY,
    resource INTEGER NOT NULL,
    run      INTEGER NOT NULL,
    task     INTEGER NOT NULL,
    nonce    INTEGER NOT NULL,
    received INTEGER NOT NULL DEFAULT 0,  -- every line below this is stored or cut
    bytes    INTEGER NOT NULL DEFAULT 0,
    head_end INTEGER,
    UNIQUE (resource, run, task, nonce)
) STRICT;

CREATE TABLE log_chunks (
    id         INTEGER PRIMARY KEY,  -- the lowest is the oldest
    log        INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    lines      INTEGER NOT NULL,
    unix_micros INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    body       BLOB NOT NULL,
    UNIQUE (log, first_line)
) STRICT;

-- The Terraform states of one resource's name. The content of their versions is in `blobs`.
CREATE TABLE states (
    namespace TEXT NOT NULL,
    resource  TEXT NOT NULL,
    body      BLOB NOT NULL,    -- sealed
    UNIQUE (namespace, resource)
) STRICT;

CREATE TABLE blobs (
    id      INTEGER PRIMARY KEY,
    digest  TEXT UNIQUE,        -- NULL until the upload has finished
    parts   INTEGER NOT NULL,
    touched INTEGER NOT NULL
) STRICT;

CREATE TABLE blob_parts (
    blob INTEGER NOT NULL,
    part INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (blob, part)
) STRICT;
