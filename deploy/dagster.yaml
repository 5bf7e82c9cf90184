storage:
  postgres:
    postgres_db:
      hostname: postgres
      db_name: dagster
      username: dagster
      password:
        env: POSTGRES_PASSWORD

run_monitoring:
  enabled: true

retention:
  sensor:
    purge_after_days:
      skipped: 7

telemetry:
  enabled: false
