# Prometheus rules for the workers of one namespace. The thresholds are starting points.
# If one Prometheus scrapes several namespaces, copy the group for each, and add its job to every selector.
groups:
  - name: taskbrief
    rules:
      - alert: TaskbriefNoWorkerServes
        expr: absent(taskbrief_serving == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker serves tasks.
          description: >-
            Tasks are safe, and wait. A worker's /readyz gives the reason, which is usually the connection, a stream without a leader,
            or a full one.

      - alert: TaskbriefWorkerNotServing
        expr: taskbrief_serving == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.instance }} runs, but serves no tasks.
          description: Its /readyz gives the reason. If it is the only worker of its shard, that shard's sessions wait.

      - alert: TaskbriefAnswersNotStored
        expr: rate(taskbrief_retries_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The worker {{ $labels.instance }} cannot store its answers.
          description: >-
            Its log has the server's error. For a full stream, raise the limit with "nats stream edit TASKS --max-bytes", shorten
            --output-ttl, or erase a session.

      - alert: TaskbriefBacklogGrows
        expr: max(taskbrief_backlog) > 1000 and max(deriv(taskbrief_backlog[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backlog is over 1,000 inputs, and grows.
          description: After a bulk load, wait. Otherwise add workers if their CPU is busy, and look at the server's disk if it is not.

      - alert: TaskbriefBriefsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(taskbrief_task_latency_seconds_bucket[5m]))) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of tasks wait more than a second for their briefs.
          description: >-
            With a backlog, add workers or look at the server's disk. With many replayed events, indexes are being rebuilt, so keep the
            data folders across restarts, or use shards.

      - alert: TaskbriefBriefsDegraded
        expr: sum(rate(taskbrief_degraded_total[5m])) > 0.01 * sum(rate(taskbrief_ready_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of briefs are degraded.
          description: >-
            The log has the warnings' codes. For time-outs, raise --deadline. For errors, check the index disk. With the worker stopped,
            the data folder's index/ is safe to delete.

      - alert: TaskbriefQueueHasNoAgent
        expr: >-
          max by (queue) (taskbrief_queue_oldest_seconds) > 60
          and sum by (queue) (taskbrief_queue_tasks{state="running"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No agent takes the tasks of the queue {{ $labels.queue }}.
          description: >-
            Its agents are dead, paused by a usage limit, or confined to other sessions. The tasks are safe, and wait. Start an agent
            with that --queue.

      - alert: TaskbriefTasksUnclaimed
        expr: max by (queue) (taskbrief_queue_oldest_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A task has gone unclaimed in the queue {{ $labels.queue }} for over half an hour.
          description: >-
            The agents are too few, or stuck. "publisher status" shows how long each has held its task. Add agents, or cancel a stuck task.

      - alert: TaskbriefLeasesEnd
        expr: sum by (queue) (increase(taskbrief_queue_outcomes_total{outcome="expired"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Agents of the queue {{ $labels.queue }} die or lose their connection in mid-task.
          description: >-
            The worker's log names them, as does "publisher watch --types claim". If they are only slow to send heartbeats, raise --lease.

      - alert: TaskbriefTasksFail
        expr: >-
          sum by (queue) (rate(taskbrief_queue_outcomes_total{outcome="failed"}[30m]))
          > 0.2 * sum by (queue) (rate(taskbrief_queue_outcomes_total{outcome="claimed"}[30m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the claims in the queue {{ $labels.queue }} end in a final failure.
          description: Run "publisher failed" to list a session's failures with their causes, and "publisher retry" to run them again.

      # One rejection is a task that never runs, so this looks back further than it waits.
      - alert: TaskbriefInputsRejected
        expr: sum by (code) (increase(taskbrief_rejected_total[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Inputs are rejected as {{ $labels.code }}.
          description: A publisher sends something unusable. "publisher rejected" lists each with its cause, and resends a corrected one.

      - alert: TaskbriefQueriesFail
        expr: sum by (status) (rate(taskbrief_queries_total{status=~"5.."}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Queries fail with {{ $labels.status }}.
          description: 503 and 504 mean overload, or that an index is being rebuilt. 500 is a fault, so report it with the log.

      - alert: TaskbriefEventsLost
        expr: taskbrief_damaged_pieces > 0
        labels: {severity: critical}
        annotations:
          summary: The embedded server of {{ $labels.instance }} has lost events.
          description: >-
            The log gives their places and subjects. Publish them again, above all any forget among them, or restore a backup. Then
            remove the data folder's damaged/.
