-- Sessions and one-time links. Only the hashes of their secrets are kept.
CREATE TABLE passes (
    hash          TEXT PRIMARY KEY,
    kind          TEXT NOT NULL, -- link or session
    person        TEXT NOT NULL,
    method        TEXT NOT NULL,
    second_factor TEXT NOT NULL,
    expires_at    BIGINT NOT NULL
);
CREATE INDEX passes_by_person ON passes (person);

-- Which account at an identity provider is which person.
CREATE TABLE identities (
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    person  TEXT NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (issuer, person)
);

-- What each replica last said of the agents that wait on it. It is no part of
-- the gate's state: it has no events, and losing it loses nothing.
CREATE TABLE waiters (
    replica TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL,
    waits   TEXT NOT NULL
);

-- People search the masked summary, since a search of doc would betray secrets.
ALTER TABLE requests ADD COLUMN summary TEXT NOT NULL DEFAULT '';
CREATE INDEX requests_queue ON requests (state, risk DESC, seq) WHERE state = 'pending';
