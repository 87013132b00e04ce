-- The hashes of tokens that were revoked or replaced. None of them is accepted
-- again, even if it is still in a server's FERMATA_ADMIN_TOKEN.
CREATE TABLE retired_tokens (
    hash      TEXT PRIMARY KEY,
    principal TEXT NOT NULL
);

-- Who made a sign-in link. It is empty for a session, and for a link from
-- before this column, whose maker could be any admin.
ALTER TABLE passes ADD COLUMN made_by TEXT NOT NULL DEFAULT '';
