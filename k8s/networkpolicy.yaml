# Only the nodes reach each other's routes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: joinbus
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: joinbus
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: nats
        - port: monitor
    - ports:
        - port: routes
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: joinbus
