-- The names and groups that a request was put to, as |ana|group:ops|. They see it
-- even if they are not in its agent's team.
ALTER TABLE requests ADD COLUMN put_to TEXT;
