-- One text serves SQLite and PostgreSQL. Times are Unix seconds.

-- Versioned documents. A write names the version that it read.
CREATE TABLE records (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    state TEXT NOT NULL,
    -- The newest block that the document rests on.
    block BIGINT NOT NULL,
    -- When a quick step is due, which any number of processes may try at once.
    due_at BIGINT NOT NULL,
    -- When slow work is due, which one process claims.
    work_at BIGINT NOT NULL,
    -- Whose slow work it is, so that one party's queue does not hold up the others.
    lane TEXT NOT NULL,
    holder TEXT NOT NULL DEFAULT '',
    held_until BIGINT NOT NULL DEFAULT 0,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, id)
);
CREATE INDEX records_by_due ON records (kind, due_at);
CREATE INDEX records_by_work ON records (kind, work_at);
CREATE INDEX records_by_state ON records (kind, state);
CREATE INDEX records_by_block ON records (kind, block);
CREATE INDEX records_by_holder ON records (holder) WHERE held_until > 0;

-- How many records are in each state, so that nothing has to count them.
CREATE TABLE tallies (kind TEXT NOT NULL, state TEXT NOT NULL, total BIGINT NOT NULL, PRIMARY KEY (kind, state));

-- Named lists of records, such as one buyer's jobs.
CREATE TABLE shelves (
    shelf TEXT NOT NULL,
    place TEXT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (shelf, place),
    UNIQUE (shelf, id)
);

-- Transactions to send. `progress` is empty while one waits.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    stage TEXT NOT NULL,
    queued_micros BIGINT NOT NULL,
    message TEXT NOT NULL,
    progress TEXT NOT NULL
);
CREATE INDEX outbox_by_stage ON outbox (stage, queued_micros);

CREATE TABLE events (
    account TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    time BIGINT NOT NULL,
    PRIMARY KEY (account, sequence)
);
CREATE INDEX events_by_subject ON events (subject, sequence);

-- Writers queue on this row, so events become visible in the order of their numbers. A sequence would not do that.
CREATE TABLE event_counter (value BIGINT NOT NULL);
INSERT INTO event_counter VALUES (0);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    url TEXT NOT NULL,
    delivered BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    retry_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_account ON webhooks (account);

CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, held_until BIGINT NOT NULL);

CREATE TABLE nonces (nonce TEXT PRIMARY KEY, expires BIGINT NOT NULL);

-- Answers by idempotency key. `status` is 0 until there is one.
CREATE TABLE replies (
    id TEXT PRIMARY KEY,
    request TEXT NOT NULL,
    status BIGINT NOT NULL,
    body TEXT NOT NULL,
    expires BIGINT NOT NULL
);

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
