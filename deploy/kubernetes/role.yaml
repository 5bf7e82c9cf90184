# All that Dagster needs to run workers: kubectl apply --namespace tidemill --filename deploy/kubernetes/role.yaml
# The workers get no token. Whoever may create pods can mount any Secret of their namespace, so give them their own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidemill
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidemill-workers
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidemill-workers
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidemill-workers
subjects:
  - kind: ServiceAccount
    name: tidemill
