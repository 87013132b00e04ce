-- What is still to be sent. Rows that share subject, channel and recipient are
-- a lane, and only one of a lane is worked on at a time.
CREATE TABLE deliveries (
    subject   TEXT NOT NULL,             -- the id of a request or a notice
    channel   TEXT NOT NULL,
    recipient TEXT NOT NULL,
    purpose   TEXT NOT NULL,
    seq       BIGINT NOT NULL,           -- of its event; 0 for a refresh
    due       BIGINT NOT NULL,
    lease     BIGINT NOT NULL DEFAULT 0, -- until when a replica has it
    attempts  BIGINT NOT NULL DEFAULT 0,
    pokes     BIGINT NOT NULL DEFAULT 0, -- how often it was queued again
    doc       TEXT NOT NULL,
    PRIMARY KEY (subject, channel, recipient, purpose, seq)
);
CREATE INDEX deliveries_due ON deliveries (channel, due, purpose, seq);

-- The cards and forms that were sent.
CREATE TABLE posts (
    subject   TEXT NOT NULL,
    channel   TEXT NOT NULL,
    recipient TEXT NOT NULL,
    round     BIGINT NOT NULL,
    ref       TEXT NOT NULL,   -- the service's id for it
    settled   BIGINT NOT NULL, -- when its request stopped waiting; 0 while it waits
    doc       TEXT NOT NULL,
    PRIMARY KEY (subject, channel, recipient, round)
);
CREATE INDEX posts_by_ref ON posts (channel, ref);
CREATE INDEX posts_by_recipient ON posts (channel, recipient, settled);

CREATE TABLE accounts (
    channel TEXT NOT NULL,
    id      TEXT NOT NULL,
    person  TEXT NOT NULL,
    PRIMARY KEY (channel, id),
    UNIQUE (channel, person)
);

-- What the replicas must all know for a while: link codes, messages already
-- handled, channel tests. A name is a digest.
CREATE TABLE memos (
    name    TEXT PRIMARY KEY,
    value   TEXT NOT NULL,
    expires BIGINT NOT NULL
);
