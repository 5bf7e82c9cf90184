# Values for Dagster's Helm chart. docs/deployment.md has the steps.
dagster-user-deployments:
  enabled: true
  serviceAccount:  # from role.yaml; runs inherit it, and start the workers with it
    create: false
    name: tidemill
  deployments:
    - name: tidemill
      image:  # from deploy/Dockerfile
        repository: registry.example.com/tidemill
        tag: latest
        pullPolicy: Always
      dagsterApiGrpcArgs: [--module-name, dagster_project]
      port: 3030
      includeConfigInLaunchedRuns:
        enabled: true
      envSecrets:
        - name: tidemill-dagster
      podSecurityContext:
        fsGroup: 1000
      volumes:
        - name: state
          persistentVolumeClaim:
            claimName: tidemill-state
        - name: settings
          configMap:
            name: tidemill-settings
      volumeMounts:
        - name: state
          mountPath: /state
        - name: settings
          mountPath: /project
          readOnly: true

runLauncher:
  type: K8sRunLauncher
  config:
    k8sRunLauncher:
      runK8sConfig:
        podSpecConfig:
          securityContext:
            fsGroup: 1000

dagsterDaemon:
  runMonitoring:
    enabled: true

# The chart would write its default password into this Secret.
generatePostgresqlPasswordSecret: false
global:
  postgresqlSecretName: tidemill-postgres
postgresql:
  enabled: false
  # SQLAlchemy 2.1 takes a bare `postgresql` for psycopg 3, and Dagster is written for psycopg2.
  postgresqlScheme: postgresql+psycopg2
  postgresqlHost: postgres.example.com
  postgresqlUsername: dagster
  postgresqlDatabase: dagster

telemetry:
  enabled: false
