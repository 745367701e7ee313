CREATE TABLE events (
    cursor INTEGER PRIMARY KEY,
    incident INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    version INTEGER NOT NULL,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    command_id TEXT,
    payload TEXT NOT NULL,
    content_digest TEXT,
    attachment_digest TEXT,
    prev_hash TEXT NOT NULL,
    hash TEXT NOT NULL,
    UNIQUE (incident, seq)
) STRICT;

CREATE INDEX events_by_command ON events (command_id) WHERE command_id IS NOT NULL;

-- All that can be erased. `part` is 'content' or 'attachment'.
CREATE TABLE blobs (
    incident INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    part TEXT NOT NULL,
    salt TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (incident, seq, part)
) STRICT;

-- Derived from the events. `in_play_until` is in Unix seconds.
CREATE TABLE streams (
    incident INTEGER PRIMARY KEY,
    head_seq INTEGER NOT NULL,
    head_hash TEXT NOT NULL,
    in_play_until INTEGER,
    summary TEXT
) STRICT;

CREATE INDEX streams_in_play ON streams (in_play_until);
