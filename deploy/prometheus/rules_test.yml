# For `promtool test rules`. In each case the instance `bad` has the fault, and `good` comes close.
rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="grainlog",instance="bad"}', values: 0x10 }
      - { series: 'up{job="grainlog",instance="good"}', values: 1x10 }
    alert_rule_test:
      - { alertname: GrainlogDown, eval_time: 1m }
      - alertname: GrainlogDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "Grainlog cannot be scraped." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_failed_writes_total{job="grainlog",instance="bad",cause="server"}', values: 0+1x20 }
      - { series: 'grainlog_failed_writes_total{job="grainlog",instance="good",cause="server"}', values: 0 0 1x18 }
      - { series: 'grainlog_failed_writes_total{job="grainlog",instance="good",cause="sender"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: GrainlogWritesFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical, cause: server }
            exp_annotations: { summary: "Writes keep failing through no fault of their senders. /ready and the log say why." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_failed_writes_total{job="grainlog",instance="bad",cause="sender"}', values: 0+1x40 }
      - { series: 'grainlog_failed_writes_total{job="grainlog",instance="good",cause="sender"}', values: 0+1x10 10x29 }
    alert_rule_test:
      - alertname: GrainlogRefusesSenders
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning, cause: sender }
            exp_annotations: { summary: "A sender keeps making writes that are refused." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_rejected_lines_total{job="grainlog",instance="bad",database="default",table="logs"}', values: 0+1x40 }
      - { series: 'grainlog_rejected_lines_total{job="grainlog",instance="good",database="default",table="logs"}', values: 0+1x10 10x29 }
    alert_rule_test:
      - alertname: GrainlogRejectsLines
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning, database: default, table: logs }
            exp_annotations: { summary: "Lines keep being rejected. They are in system.rejected_lines." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_table_writable{job="grainlog",instance="bad",database="default",table="logs"}', values: 0x5 }
      - { series: 'grainlog_table_writable{job="grainlog",instance="good",database="default",table="logs"}', values: 1x5 }
    alert_rule_test:
      - alertname: GrainlogTableRefusesWrites
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical, database: default, table: logs }
            exp_annotations: { summary: "default.logs refuses writes. Check the disk, and restart the server." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_table_readable{job="grainlog",instance="bad",database="default",table="logs"}', values: 0x5 }
      - { series: 'grainlog_table_readable{job="grainlog",instance="good",database="default",table="logs"}', values: 1x5 }
      - { series: 'grainlog_damaged_parts{job="grainlog",instance="bad"}', values: 1x5 }
      - { series: 'grainlog_damaged_parts{job="grainlog",instance="good"}', values: 0x5 }
    alert_rule_test:
      - alertname: GrainlogDamage
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical, database: default, table: logs }
            exp_annotations: { summary: "A table has a damaged file. Run grainlog check." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_damaged_parts{job="grainlog",instance="bad"}', values: 1x5 }
      - { series: 'grainlog_damaged_parts{job="grainlog",instance="good"}', values: 0x5 }
    alert_rule_test:
      - alertname: GrainlogDamage
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "A table has a damaged file. Run grainlog check." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_disk_full{job="grainlog",instance="bad"}', values: 1x5 }
      - { series: 'grainlog_disk_full{job="grainlog",instance="good"}', values: 1 0x4 }
    alert_rule_test:
      - alertname: GrainlogDiskFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "The disk is full, so writes are refused." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_disk_free_bytes{job="grainlog",instance="bad"}', values: 100000000000-100000000x420 }
      - { series: 'grainlog_disk_free_bytes{job="grainlog",instance="good"}', values: 100000000000-10000000x420 }
    alert_rule_test:
      - { alertname: GrainlogDiskFilling, eval_time: 2h }
      - alertname: GrainlogDiskFilling
        eval_time: 7h
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "The disk has under 1 GiB free, or will be full within a day." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_disk_free_bytes{job="grainlog",instance="bad"}', values: 1000000000x40 }
      - { series: 'grainlog_disk_free_bytes{job="grainlog",instance="good"}', values: 2000000000x40 }
    alert_rule_test:
      - alertname: GrainlogDiskFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "The disk has under 1 GiB free, or will be full within a day." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_unflushed_bytes{job="grainlog",instance="bad"}', values: 150000000x20 }
      - { series: 'grainlog_unflushed_bytes{job="grainlog",instance="good"}', values: 100000000x20 }
    alert_rule_test:
      - alertname: GrainlogFlushesBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "Rows come faster than they are flushed, or flushes fail, so writers wait." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_merge_backlog_parts{job="grainlog",instance="bad",database="default",table="logs"}', values: 150x40 }
      - { series: 'grainlog_merge_backlog_parts{job="grainlog",instance="good",database="default",table="logs"}', values: 150x20 20x19 }
    alert_rule_test:
      - alertname: GrainlogMergesBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning, database: default, table: logs }
            exp_annotations: { summary: "default.logs has 150 parts that wait for a merge." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="bad",le="5"}', values: 0+950x30 }
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="good",le="5"}', values: 0+995x30 }
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="bad",le="10"}', values: 0+1000x30 }
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="good",le="10"}', values: 0+1000x30 }
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="bad",le="+Inf"}', values: 0+1000x30 }
      - { series: 'grainlog_write_duration_seconds_bucket{job="grainlog",instance="good",le="+Inf"}', values: 0+1000x30 }
    alert_rule_test:
      - alertname: GrainlogSlowWrites
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "One write in a hundred takes over 5 s." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="bad",kind="select",le="10"}', values: 0+80x30 }
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="good",kind="select",le="10"}', values: 0+95x30 }
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="bad",kind="select",le="30"}', values: 0+100x30 }
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="good",kind="select",le="30"}', values: 0+100x30 }
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="bad",kind="select",le="+Inf"}', values: 0+100x30 }
      - { series: 'grainlog_query_duration_seconds_bucket{job="grainlog",instance="good",kind="select",le="+Inf"}', values: 0+100x30 }
    alert_rule_test:
      - alertname: GrainlogSlowQueries
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning, kind: select }
            exp_annotations: { summary: "One query in ten takes over 10 s. They are in system.query_log." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_last_backup_age_seconds{job="grainlog",instance="bad"}', values: 259200x15 }
      - { series: 'grainlog_last_backup_age_seconds{job="grainlog",instance="good"}', values: 90000x15 }
    alert_rule_test:
      - alertname: GrainlogBackupOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "The last backup is 3d 0h 0m 0s old." }

  - interval: 5m
    input_series:
      - { series: 'grainlog_unflushed_bytes{job="grainlog",instance="bad"}', values: 0x600 }
      - { series: 'grainlog_unflushed_bytes{job="grainlog",instance="good"}', values: 0x600 }
      - { series: 'grainlog_last_backup_age_seconds{job="grainlog",instance="good"}', values: 60x600 }
    alert_rule_test:
      - { alertname: GrainlogNoBackup, eval_time: 47h }
      - alertname: GrainlogNoBackup
        eval_time: 49h
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "The tables have never been backed up." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_store_writable{job="grainlog",instance="bad"}', values: 0x5 }
      - { series: 'grainlog_store_writable{job="grainlog",instance="good"}', values: 0 1x4 }
    alert_rule_test:
      - alertname: GrainlogStoreNotWritable
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "This node cannot write to the store, or reach the node that does." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_store_failed_requests_total{job="grainlog",instance="bad"}', values: 0+1x20 }
      - { series: 'grainlog_store_failed_requests_total{job="grainlog",instance="good"}', values: 0 0 1x18 }
    alert_rule_test:
      - alertname: GrainlogStoreRequestsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: warning }
            exp_annotations: { summary: "Requests to the store keep failing, in spite of retries." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_cache_evicted_bytes_total{job="grainlog",instance="bad"}', values: 0+100x120 }
      - { series: 'grainlog_cache_evicted_bytes_total{job="grainlog",instance="good"}', values: 0+100x120 }
      - { series: 'grainlog_cache_limit_bytes{job="grainlog",instance="bad"}', values: 1000x120 }
      - { series: 'grainlog_cache_limit_bytes{job="grainlog",instance="good"}', values: 1000x120 }
      - { series: 'grainlog_cache_misses_total{job="grainlog",instance="bad"}', values: 0+100x120 }
      - { series: 'grainlog_cache_misses_total{job="grainlog",instance="good"}', values: 0+1x120 }
    alert_rule_test:
      - alertname: GrainlogCacheTooSmall
        eval_time: 2h
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: info }
            exp_annotations: { summary: "The cache turns over within an hour while queries wait for the store. Raise --cache-size." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_alert_notices_queued{job="grainlog",instance="bad"}', values: 1x15 }
      - { series: 'grainlog_alert_notices_queued{job="grainlog",instance="good"}', values: 1x15 }
      - { series: 'grainlog_alert_failed_deliveries_total{job="grainlog",instance="bad"}', values: 0+8x15 }
      - { series: 'grainlog_alert_failed_deliveries_total{job="grainlog",instance="good"}', values: 3x15 }
    alert_rule_test:
      - alertname: GrainlogAlertsUndelivered
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "A receiver does not take the alerts on the logs. The server's log says which, and why." }

  - interval: 1m
    input_series:
      - { series: 'grainlog_alert_notices_lost_total{job="grainlog",instance="bad"}', values: 0 1x14 }
      - { series: 'grainlog_alert_notices_lost_total{job="grainlog",instance="good"}', values: 1x15 }
    alert_rule_test:
      - alertname: GrainlogAlertsLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: grainlog, instance: bad, severity: critical }
            exp_annotations: { summary: "Changes of alerts were given up unsent. They are in system.alert_history." }
