-- One row. Every append and every change of lease locks it, which puts them all in one order.
CREATE TABLE guardian_journal (
    only_row BOOLEAN PRIMARY KEY DEFAULT TRUE CHECK (only_row),
    format BIGINT NOT NULL,
    cursor BIGINT NOT NULL DEFAULT 0,
    epoch BIGINT NOT NULL DEFAULT 0,
    holder TEXT NOT NULL DEFAULT '',
    lease_ends TIMESTAMPTZ NOT NULL DEFAULT '-infinity'
);

INSERT INTO guardian_journal (format) VALUES (1);

-- `at` and `payload` are text, since the hash covers their exact bytes.
CREATE TABLE guardian_events (
    cursor BIGINT PRIMARY KEY,
    incident BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    kind TEXT NOT NULL,
    version BIGINT NOT NULL,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    command_id TEXT,
    payload TEXT NOT NULL,
    content_digest TEXT,
    attachment_digest TEXT,
    prev_hash TEXT NOT NULL,
    hash TEXT NOT NULL,
    UNIQUE (incident, seq)
);

CREATE INDEX guardian_events_by_command ON guardian_events (command_id)
WHERE command_id IS NOT NULL;

-- All that can be erased. `part` is 'content' or 'attachment'.
CREATE TABLE guardian_blobs (
    incident BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    part TEXT NOT NULL,
    salt TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (incident, seq, part)
);

-- Derived from the events. `in_play_until` is in Unix seconds.
CREATE TABLE guardian_streams (
    incident BIGINT PRIMARY KEY,
    head_seq BIGINT NOT NULL,
    head_hash TEXT NOT NULL,
    in_play_until BIGINT,
    summary TEXT
);

CREATE INDEX guardian_streams_in_play ON guardian_streams (in_play_until);
