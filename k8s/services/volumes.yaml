# Both need a storage class with ReadWriteMany and working file locks, such as NFS 4 or CephFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shared  # Data sets and studies.
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sealed  # Sealed answers, and the raw files that they came from. Never mounted on a worker.
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
