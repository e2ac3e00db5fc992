# Empty on purpose: no pod starts until the keys password and cluster-secret are
# added in the cluster. Applying this file again leaves them as they are.
apiVersion: v1
kind: Secret
metadata:
  name: joinbus
type: Opaque
