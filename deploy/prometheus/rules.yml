# Alerting rules for Prometheus. The scrape job must be named grainlog, and its user must read every table and row.
groups:
  - name: grainlog
    rules:
      - alert: GrainlogDown
        expr: up{job="grainlog"} == 0 or absent(up{job="grainlog"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Grainlog cannot be scraped.

      - alert: GrainlogWritesFail
        expr: increase(grainlog_failed_writes_total{cause="server"}[5m]) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Writes keep failing through no fault of their senders. /ready and the log say why.

      - alert: GrainlogRefusesSenders
        expr: increase(grainlog_failed_writes_total{cause="sender"}[5m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A sender keeps making writes that are refused.

      - alert: GrainlogRejectsLines
        expr: increase(grainlog_rejected_lines_total[5m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Lines keep being rejected. They are in system.rejected_lines.

      - alert: GrainlogTableRefusesWrites
        expr: grainlog_table_writable == 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.table }} refuses writes. Check the disk, and restart the server."

      - alert: GrainlogDamage
        expr: grainlog_table_readable == 0 or grainlog_damaged_parts > 0 unless on (job, instance) grainlog_table_readable == 0
        labels: { severity: critical }
        annotations:
          summary: A table has a damaged file. Run grainlog check.

      - alert: GrainlogDiskFull
        expr: grainlog_disk_full == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The disk is full, so writes are refused.

      - alert: GrainlogDiskFilling
        # The second test needs hours of history, lest a cache that is warming up look like a trend.
        expr: >
          grainlog_disk_free_bytes < 2^30
          or predict_linear(grainlog_disk_free_bytes[6h], 86400) < 0 and grainlog_disk_free_bytes offset 6h
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The disk has under 1 GiB free, or will be full within a day.

      - alert: GrainlogFlushesBehind
        # Flushes begin at 96 MiB, and one table may hold 144 MiB.
        expr: avg_over_time(grainlog_unflushed_bytes[10m]) > 128 * 2^20
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Rows come faster than they are flushed, or flushes fail, so writers wait.

      - alert: GrainlogMergesBehind
        # At 300 parts in a partition, writers wait.
        expr: grainlog_merge_backlog_parts > 100
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.table }} has {{ $value }} parts that wait for a merge."

      - alert: GrainlogSlowWrites
        expr: histogram_quantile(0.99, rate(grainlog_write_duration_seconds_bucket[10m])) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One write in a hundred takes over 5 s.

      - alert: GrainlogSlowQueries
        expr: histogram_quantile(0.9, rate(grainlog_query_duration_seconds_bucket{kind="select"}[10m])) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One query in ten takes over 10 s. They are in system.query_log.

      - alert: GrainlogBackupOld
        expr: grainlog_last_backup_age_seconds > 2 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The last backup is {{ $value | humanizeDuration }} old."

      - alert: GrainlogNoBackup
        expr: grainlog_unflushed_bytes unless grainlog_last_backup_age_seconds
        for: 2d
        labels: { severity: warning }
        annotations:
          summary: The tables have never been backed up.

      - alert: GrainlogAlertsUndelivered
        expr: grainlog_alert_notices_queued > 0 and increase(grainlog_alert_failed_deliveries_total[5m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A receiver does not take the alerts on the logs. The server's log says which, and why.

      - alert: GrainlogAlertsLost
        expr: increase(grainlog_alert_notices_lost_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: Changes of alerts were given up unsent. They are in system.alert_history.

      - alert: GrainlogStoreNotWritable
        expr: grainlog_store_writable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: This node cannot write to the store, or reach the node that does.

      - alert: GrainlogStoreRequestsFail
        expr: increase(grainlog_store_failed_requests_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Requests to the store keep failing, in spite of retries.

      - alert: GrainlogCacheTooSmall
        # Without misses, it is only new parts that push out those which nobody reads.
        expr: >
          increase(grainlog_cache_evicted_bytes_total[1h]) > grainlog_cache_limit_bytes
          and increase(grainlog_cache_misses_total[1h]) > 1000
        for: 1h
        labels: { severity: info }
        annotations:
          summary: The cache turns over within an hour while queries wait for the store. Raise --cache-size.
