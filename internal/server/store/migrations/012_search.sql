-- What people search requests by. Go code fills these in for earlier rows, and put_to too.
ALTER TABLE requests ADD COLUMN tool TEXT NOT NULL DEFAULT ''; -- masked
ALTER TABLE requests ADD COLUMN environment BIGINT NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN deciders TEXT NOT NULL DEFAULT ''; -- as |ana|ben|

-- 1 while accepted changes wait for someone to have them written.
ALTER TABLE reviews ADD COLUMN unwritten BIGINT NOT NULL DEFAULT 0;
CREATE INDEX reviews_unfinished ON reviews (seq) WHERE due IS NOT NULL OR unwritten = 1;
