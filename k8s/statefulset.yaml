apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: joinbus
spec:
  serviceName: joinbus-peers
  replicas: 3
  # Started in order, the first pod would wait for the others for ever.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8222"
    spec:
      # A Service would otherwise set JOINBUS_* variables, which joinbus reads as flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          # Two pods on one machine could hold both copies of a shard.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: joinbus
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: joinbus
      containers:
        - name: joinbus
          image: joinbus
          command: [joinbus]
          args:
            - serve
            - --data=/var/lib/joinbus/data
            - --name=$(POD_NAME)
            - --listen=0.0.0.0:4222
            - --cluster-listen=0.0.0.0:6222
            - --cluster-advertise=$(POD_NAME).joinbus-peers:6222
            - --peers=joinbus-0.joinbus-peers:6222,joinbus-1.joinbus-peers:6222,joinbus-2.joinbus-peers:6222
            - --monitor=0.0.0.0:8222
            - --stop-timeout=30s
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: JOINBUS_USER
              value: admin
            - name: JOINBUS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: joinbus
                  key: password
            - name: JOINBUS_CLUSTER_SECRET
              valueFrom:
                secretKeyRef:
                  name: joinbus
                  key: cluster-secret
          ports:
            - name: nats
              containerPort: 4222
            - name: routes
              containerPort: 6222
            - name: monitor
              containerPort: 8222
          livenessProbe:
            httpGet:
              path: /healthz
              port: monitor
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: monitor
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          lifecycle:
            # Lets the Service stop sending new clients first.
            preStop:
              sleep:
                seconds: 5
          # Queries get 70% of the memory limit.
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/joinbus
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
