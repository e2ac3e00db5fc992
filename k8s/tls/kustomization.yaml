# TLS for clients and routes, from the keys tls.crt, tls.key and ca.crt of the Secret joinbus-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

secretGenerator:
  - name: joinbus-auth
    files: [auth.conf]

patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: joinbus
      spec:
        template:
          spec:
            containers:
              - name: joinbus
                env:
                  - name: JOINBUS_AUTH
                    value: /etc/joinbus/auth/auth.conf
                  # For the joinbus command under kubectl exec.
                  - name: SSL_CERT_FILE
                    value: /etc/joinbus/tls/ca.crt
                volumeMounts:
                  - name: auth
                    mountPath: /etc/joinbus/auth
                  - name: tls
                    mountPath: /etc/joinbus/tls
            volumes:
              - name: auth
                secret:
                  secretName: joinbus-auth
              - name: tls
                secret:
                  secretName: joinbus-tls
