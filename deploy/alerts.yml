# Prometheus rules. Scrape /metrics of every node under the job name `holdback`.
groups:
  - name: holdback
    rules:
      - alert: HoldbackNodeDown
        expr: up{job="holdback"} == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "A node does not answer, or cannot read its database" }
      - alert: HoldbackChainSilent
        expr: time() - holdback_chain_seen_timestamp_seconds > 120
        for: 1m
        labels: { severity: page }
        annotations: { summary: "The chain's endpoint does not answer" }
      - alert: HoldbackTransactionsStuck
        expr: holdback_outbox_waiting > 0 and increase(holdback_relay_errors_total[5m]) > 0
        for: 10m
        labels: { severity: page }
        annotations: { summary: "Transactions are not going out. Check the ether of the wallet, --gas-price-max and the endpoint" }
      - alert: HoldbackBlobsDown
        expr: holdback_blobs_readable == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "The bucket or the folder of blobs cannot be read" }
      - alert: HoldbackQueueDown
        expr: holdback_queue_connected == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "NATS does not answer, so nothing is graded" }
      - alert: HoldbackNoWorkers
        expr: holdback_workers == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No admitted grader is running" }
      - alert: HoldbackWorkersDisagree
        expr: increase(holdback_worker_disagreements_total[1h]) > 0
        labels: { severity: page }
        annotations: { summary: "A grader lies or is broken, or work passes by chance. `holdback node graders` names it" }
      - alert: HoldbackJobParked
        expr: holdback_parked_jobs > 0
        labels: { severity: page }
        annotations: { summary: "A job keeps killing graders, and is refunded unless `holdback node retry` gets it a verdict in time" }
      - alert: HoldbackGradingUndecided
        expr: increase(holdback_undecided_gradings_total[15m]) > 3
        labels: { severity: page }
        annotations: { summary: "Gradings cannot be finished. The log says why" }
      - alert: HoldbackGradingBehind
        expr: holdback_grading_wait_seconds > 1800
        labels: { severity: page }
        annotations: { summary: "Verdicts may come too late. Add graders" }
      - alert: HoldbackClaimUnchallenged
        expr: increase(holdback_unchallenged_claims_total[1h]) > 0
        labels: { severity: page }
        annotations: { summary: "A claim failed, and the node has not challenged it. The log says why" }
      - alert: HoldbackLogStopped
        expr: holdback_log_stopped == 1
        labels: { severity: page }
        annotations: { summary: "The receipt log has lost blobs, and has stopped so that it cannot fork" }
      - alert: HoldbackRecordDamaged
        expr: increase(holdback_damaged_records_total[1h]) > 0
        labels: { severity: page }
        annotations: { summary: "A row or blob cannot be read. The log names it. Delete a job's row, and start with --reconcile" }
      - alert: HoldbackLogBehind
        expr: holdback_log_backlog > 1000
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "Receipts wait to enter the log" }
      - alert: HoldbackNothingRegraded
        expr: increase(holdback_regradings_skipped_total[1h]) > 0
        labels: { severity: ticket }
        annotations: { summary: "Only one grader is admitted, so it is not checked" }
      - alert: HoldbackWorkersDying
        expr: increase(holdback_worker_deaths_total[1h]) > 3
        labels: { severity: ticket }
        annotations: { summary: "Graders die while they grade. Check their memory" }
      - alert: HoldbackBeaconFailing
        expr: increase(holdback_beacon_errors_total[15m]) > 3
        labels: { severity: ticket }
        annotations: { summary: "drand gives no valid round, so claims wait and are then all audited" }
      - alert: HoldbackReorganised
        expr: increase(holdback_reorganisations_total[1h]) > 0
        labels: { severity: ticket }
        annotations: { summary: "The chain undid confirmed blocks. Raise --confirmations" }
