apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: study
spec:
  entrypoint: >-
    goodhart run teney-2020
    --data /shared/data/vqa-cp --sealed /sealed/vqa-cp --out /shared/studies/teney-2020
  shutdownAfterJobFinishes: true  # Or it keeps its GPUs.
  ttlSecondsAfterFinished: 60
  backoffLimit: 3  # Each retry gets a new cluster, and resumes from the study folder.
  submitterPodTemplate:
    metadata:
      labels: {app: ray-submitter}
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: goodhart-study
          imagePullPolicy: Always
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
