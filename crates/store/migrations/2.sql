-- The receipt log. Its rows never change, and all can be rebuilt from the blobs.
CREATE TABLE log_entries (
    place BIGINT PRIMARY KEY,
    leaf TEXT NOT NULL UNIQUE,
    entry TEXT NOT NULL,
    -- In hex, the hashes of the full subtrees that end with this entry.
    subtrees TEXT NOT NULL,
    logged_at BIGINT NOT NULL
);

-- Steps whose receipts may not be in the log yet.
CREATE TABLE log_queue (
    due_micros BIGINT NOT NULL,
    job TEXT NOT NULL,
    step BIGINT NOT NULL,
    PRIMARY KEY (due_micros, job, step)
);

-- The checkpoints that were seen on the chain.
CREATE TABLE log_anchors (size BIGINT PRIMARY KEY, checkpoint TEXT NOT NULL);
