-- When the secrets that a finished request still has are to be erased. Earlier
-- rows have no such time, and stay as they are until they are pruned.
ALTER TABLE requests ADD COLUMN erase_at BIGINT;
CREATE INDEX requests_erasable ON requests (erase_at) WHERE erase_at IS NOT NULL;

-- 1 until an old review has been checked for secrets. Earlier rows are never checked.
ALTER TABLE reviews ADD COLUMN unchecked BIGINT NOT NULL DEFAULT 0;
CREATE INDEX reviews_unchecked ON reviews (updated_at) WHERE due IS NULL AND unchecked = 1;
