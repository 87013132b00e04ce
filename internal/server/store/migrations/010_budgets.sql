-- The calls that were taken from the budgets of rules. Each entry holds its
-- account's running totals, so two of them tell what a window has used.
CREATE TABLE budget_entries (
    account    TEXT NOT NULL,   -- a digest of the agent, or of the value of `by`
    rule       TEXT NOT NULL,
    at         BIGINT NOT NULL,
    n          BIGINT NOT NULL, -- counts the account's calls
    agent      TEXT NOT NULL,
    request_id TEXT NOT NULL,
    doc        TEXT NOT NULL,
    PRIMARY KEY (account, rule, at, n)
);
CREATE INDEX budget_entries_by_age ON budget_entries (rule, at);
