apiVersion: v1
kind: Service
metadata:
  name: joinbus
spec:
  ports:
    - name: nats
      port: 4222
      targetPort: nats
---
# Gives each pod its name in DNS.
apiVersion: v1
kind: Service
metadata:
  name: joinbus-peers
spec:
  clusterIP: None
  # No node is ready before it has met the others.
  publishNotReadyAddresses: true
  ports:
    - name: routes
      port: 6222
      targetPort: routes
    - name: monitor
      port: 8222
      targetPort: monitor
