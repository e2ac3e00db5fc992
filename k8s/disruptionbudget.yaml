# NATS needs two of its three servers, and each shard one of its two copies.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: joinbus
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: joinbus
