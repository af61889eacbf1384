# Values for KubeRay's Helm chart.
env:
  # A RayJob whose head does not answer for this long fails for good. The default is 300. With a
  # day, the lost job or the failed submitter is noticed first, and those are retried.
  - {name: RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS, value: "86400"}
