-- Times are microseconds since 1970. A doc is JSON, stored as text so that its
-- bytes come back unchanged; the columns beside it exist to be searched.

-- The one row that every writing transaction locks first.
CREATE TABLE log_head (
    id           BIGINT PRIMARY KEY CHECK (id = 1),
    seq          BIGINT NOT NULL,
    hash         TEXT NOT NULL,
    epoch        TEXT NOT NULL, -- changes with the policy, a principal or a pause
    verifier_key TEXT NOT NULL
);
INSERT INTO log_head VALUES (1, 0, '', '', '');

CREATE TABLE events (
    seq   BIGINT PRIMARY KEY,
    topic TEXT NOT NULL, -- the id whose waiters it wakes
    agent TEXT NOT NULL, -- the agent that may see it
    line  TEXT NOT NULL
);

CREATE TABLE policies (
    version BIGINT PRIMARY KEY,
    doc     TEXT NOT NULL
);

CREATE TABLE principals (
    name       TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL,
    doc        TEXT NOT NULL
);

CREATE TABLE requests (
    seq           BIGINT PRIMARY KEY, -- of its first event
    last_seq      BIGINT NOT NULL,    -- of its latest; what compare-and-set compares
    id            TEXT NOT NULL UNIQUE,
    agent         TEXT NOT NULL,
    execution_id  TEXT NOT NULL,
    state         TEXT NOT NULL,
    risk          BIGINT NOT NULL,
    like_key      TEXT NOT NULL,
    join_key      TEXT,               -- set while it bears on a repeat of the call
    fate          TEXT,
    due           BIGINT,
    reopened_from TEXT,
    created_at    BIGINT NOT NULL,
    pruned        BIGINT NOT NULL DEFAULT 0,
    doc           TEXT NOT NULL
);
-- A usual request is just over the size at which PostgreSQL would compress it at every step.
-- PostgreSQL only: ALTER TABLE requests SET (toast_tuple_target = 8160);
CREATE INDEX requests_by_state ON requests (state, seq);
CREATE INDEX requests_by_agent ON requests (agent, seq);
CREATE INDEX requests_by_execution ON requests (execution_id, seq);
CREATE INDEX requests_pending ON requests (agent, execution_id) WHERE state = 'pending';
CREATE INDEX requests_joinable ON requests (join_key) WHERE join_key IS NOT NULL;
CREATE INDEX requests_fates ON requests (like_key, agent, last_seq) WHERE fate IS NOT NULL;
CREATE INDEX requests_due ON requests (due) WHERE due IS NOT NULL;
CREATE UNIQUE INDEX requests_successor ON requests (reopened_from) WHERE reopened_from IS NOT NULL;

CREATE TABLE idempotency_keys (
    agent      TEXT NOT NULL,
    name       TEXT NOT NULL,
    digest     TEXT NOT NULL,
    request_id TEXT NOT NULL,
    PRIMARY KEY (agent, name)
);

CREATE TABLE executions (
    id    TEXT NOT NULL,
    agent TEXT NOT NULL,
    seq   BIGINT NOT NULL, -- of its first event
    PRIMARY KEY (id, agent)
);
CREATE INDEX executions_by_age ON executions (seq);

CREATE TABLE pauses (
    agent        TEXT NOT NULL, -- both are empty for the pause of everything
    execution_id TEXT NOT NULL,
    doc          TEXT NOT NULL,
    PRIMARY KEY (agent, execution_id)
);

CREATE TABLE grants (
    seq        BIGINT PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    agent      TEXT NOT NULL,
    like_key   TEXT NOT NULL,
    granted_by TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked    BIGINT NOT NULL DEFAULT 0,
    doc        TEXT NOT NULL
);
CREATE INDEX grants_standing ON grants (like_key, agent) WHERE revoked = 0;
