# `tidemill serve`, on the volume that holds the releases. The Secret tidemill-dagster must have TIDEMILL_API_KEY.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemill-serve
spec:
  selector:
    matchLabels: {app: tidemill-serve}
  template:
    metadata:
      labels: {app: tidemill-serve}
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 1000
      containers:
        - name: serve
          image: registry.example.com/tidemill:latest  # from deploy/Dockerfile
          command: [tidemill, serve, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - secretRef: {name: tidemill-dagster}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /health, port: http}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /project, readOnly: true}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: tidemill-state}
        - name: settings
          configMap: {name: tidemill-settings}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemill-serve
spec:
  selector: {app: tidemill-serve}
  ports:
    - {port: 8080, targetPort: http}
