# Both need a storage class with ReadWriteMany and working file locks, such as NFS 4 or CephFS.
# Dagster's pods share this one: references, locks, the ledger and releases. Back it up.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tidemill-state
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
---
# The workers keep models and artifacts here. A 70B model takes 140 GB.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tidemill-cache
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 500Gi
