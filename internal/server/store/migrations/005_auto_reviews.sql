-- What models said of calls. These tables are no part of the gate's state: they
-- have no events, grant nothing, and stay empty unless records are to be kept.
CREATE TABLE auto_reviews (
    seq          BIGINT PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    agent        TEXT NOT NULL,
    match_key    TEXT NOT NULL, -- empty unless a call could still be its own
    execution_id TEXT NOT NULL,
    request_id   TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    size         BIGINT NOT NULL,
    doc          TEXT NOT NULL,
    context      TEXT NOT NULL
);
CREATE INDEX auto_reviews_by_match ON auto_reviews (match_key, created_at);
CREATE INDEX auto_reviews_by_request ON auto_reviews (request_id, seq);
CREATE INDEX auto_reviews_by_execution ON auto_reviews (execution_id, seq);
CREATE INDEX auto_reviews_by_age ON auto_reviews (created_at);

-- Calls of the last moments, for a record that arrives after its call.
CREATE TABLE sightings (
    match_key    TEXT NOT NULL,
    request_id   TEXT NOT NULL,
    call_id      TEXT NOT NULL,
    agent        TEXT NOT NULL,
    execution_id TEXT NOT NULL,
    verdict      TEXT NOT NULL,
    taken        BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    PRIMARY KEY (match_key, request_id, call_id)
);
CREATE INDEX sightings_by_age ON sightings (created_at);

CREATE TABLE tees (
    agent     TEXT NOT NULL,
    id        TEXT NOT NULL,
    seen_at   BIGINT NOT NULL,
    suspected BIGINT NOT NULL,
    dropped   BIGINT NOT NULL,
    PRIMARY KEY (agent, id)
);
