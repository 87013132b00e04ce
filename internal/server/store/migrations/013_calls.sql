-- What a held call says, apart from its request's state, so that a step rewrites only the state.
-- A request with no row here has all of it in its own doc.
CREATE TABLE calls (
    seq BIGINT PRIMARY KEY, -- of its request
    doc TEXT NOT NULL
);
-- Compressing a large call would keep the log's lock for long.
-- PostgreSQL only: ALTER TABLE calls ALTER COLUMN doc SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);

-- The bytes of both docs, if there are many.
ALTER TABLE requests ADD COLUMN bulk BIGINT NOT NULL DEFAULT 0;

-- 1 while nothing but a pause holds it.
ALTER TABLE requests ADD COLUMN paused BIGINT;
UPDATE requests SET paused = 1 WHERE state = 'pending' AND doc LIKE '%"only_paused":true%';
CREATE INDEX requests_paused ON requests (seq) WHERE paused IS NOT NULL;

-- The log up to each of these events has been moved to an archive.
CREATE TABLE archives (
    seq  BIGINT PRIMARY KEY,
    hash TEXT NOT NULL
);
CREATE INDEX idempotency_keys_by_request ON idempotency_keys (request_id);
