-- Every call that deletes or replaces something is compared with its execution's rejections.
CREATE INDEX requests_rejected ON requests (agent, execution_id) WHERE state = 'rejected';
