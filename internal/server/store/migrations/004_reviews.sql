CREATE TABLE reviews (
    seq             BIGINT PRIMARY KEY, -- of its first event
    id              TEXT NOT NULL UNIQUE,
    agent           TEXT NOT NULL,
    execution_id    TEXT NOT NULL,
    idempotency_key TEXT,
    digest          TEXT NOT NULL,
    state           TEXT NOT NULL,
    due             BIGINT,             -- set while it is open
    holds           BIGINT NOT NULL,    -- 1 while it keeps its execution waiting
    updated_at      BIGINT NOT NULL,
    pruned          BIGINT NOT NULL,
    doc             TEXT NOT NULL
);
CREATE UNIQUE INDEX reviews_by_key ON reviews (agent, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX reviews_open ON reviews (agent, execution_id) WHERE due IS NOT NULL;
CREATE INDEX reviews_due ON reviews (due) WHERE due IS NOT NULL;
CREATE INDEX reviews_prunable ON reviews (updated_at) WHERE due IS NULL AND pruned = 0;

-- The bytes of each base and proposed file. They never change.
CREATE TABLE review_contents (
    review_id TEXT NOT NULL,
    sha256    TEXT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (review_id, sha256)
);
