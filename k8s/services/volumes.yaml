# These need a storage class with ReadWriteMany, such as NFS or CephFS. The bucket overlays have none of them.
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
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sighted  # The studies' test scores. Never mounted on a worker.
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
