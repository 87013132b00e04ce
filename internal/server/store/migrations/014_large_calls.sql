-- A call that is too large for one short transaction is written in parts, before its request refers to it.
CREATE TABLE large_calls (
    id         TEXT PRIMARY KEY,
    seq        BIGINT,         -- of its request; NULL before that is stored, and once it has other contents
    keep_until BIGINT NOT NULL -- even with no request; 0 once it is being deleted
);
CREATE UNIQUE INDEX large_calls_by_request ON large_calls (seq);

CREATE TABLE call_parts (
    call_id TEXT NOT NULL,
    n       BIGINT NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (call_id, n)
);
-- PostgreSQL only: ALTER TABLE call_parts ALTER COLUMN doc SET STORAGE EXTERNAL;
