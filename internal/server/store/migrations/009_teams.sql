-- The names and groups that a request was put to, as |ana|group:ops|. They see it
-- even if they are not in its agent's team. It is NULL in earlier rows.
ALTER TABLE requests ADD COLUMN put_to TEXT;
