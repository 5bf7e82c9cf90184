storage:
  postgres:
    postgres_db:
      # SQLAlchemy 2.1 takes a bare `postgresql` for psycopg 3, and Dagster is written for psycopg2.
      scheme: postgresql+psycopg2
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
