-- How calls went. A row is appended once, so that an allowed call is not rewritten
-- for its result. A call that keeps its own result has one only if it changed files.
CREATE TABLE outcomes (
    seq        BIGINT PRIMARY KEY, -- of its event
    request_id TEXT NOT NULL UNIQUE,
    ok         BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    changes    TEXT
);

-- Runs of "fermata undo".
CREATE TABLE undos (
    seq          BIGINT PRIMARY KEY, -- of its event
    id           TEXT NOT NULL UNIQUE,
    agent        TEXT NOT NULL,
    execution_id TEXT NOT NULL,
    doc          TEXT NOT NULL
);
CREATE INDEX undos_by_execution ON undos (execution_id, seq);

-- Both are masked, and come from the first call that gives them.
ALTER TABLE executions ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN task TEXT NOT NULL DEFAULT '';
