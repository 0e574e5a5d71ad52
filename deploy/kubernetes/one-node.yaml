# One server on a volume. It needs the Secret grainlog-users: see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: grainlog
  labels: { app.kubernetes.io/name: grainlog }
spec:
  selector: { app.kubernetes.io/name: grainlog }
  # With a full disk the pod is not ready, but it still takes queries, and the DROP that makes room.
  publishNotReadyAddresses: true
  ports:
    - { name: http, port: 8123, targetPort: http }
    - { name: native, port: 9000, targetPort: native }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: grainlog
spec:
  # A second would have other logs. For more nodes, use cluster.yaml.
  replicas: 1
  serviceName: grainlog
  selector:
    matchLabels: { app.kubernetes.io/name: grainlog }
  template:
    metadata:
      labels: { app.kubernetes.io/name: grainlog }
    spec:
      automountServiceAccountToken: false
      # A stop writes the rows in memory to parts.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: grainlog
          image: grainlog:0.1.0
          args: [serve]
          env:
            - { name: GRAINLOG_USERS, value: /etc/grainlog/users }
            # The line port takes no password.
            - { name: GRAINLOG_LINE, value: "off" }
            - { name: GRAINLOG_LOG_FORMAT, value: json }
            # Half of the container's memory.
            - { name: GRAINLOG_QUERY_MEMORY, value: 2GiB }
            - { name: GRAINLOG_MAX_SPILL, value: 16GiB }
            # Nothing is deleted unless one of these is set.
            # - { name: GRAINLOG_RETENTION, value: 30d }
            # - { name: GRAINLOG_MAX_DISK, value: 60GB }
          ports:
            - { name: http, containerPort: 8123 }
            - { name: native, containerPort: 9000 }
          # Ten minutes, as a start after a crash replays the tables' logs.
          startupProbe: { httpGet: { path: /health, port: http }, periodSeconds: 2, failureThreshold: 300 }
          livenessProbe: { httpGet: { path: /health, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /ready, port: http }, timeoutSeconds: 5, periodSeconds: 5 }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/grainlog }
            - { name: users, mountPath: /etc/grainlog, readOnly: true }
      volumes:
        - { name: users, secret: { secretName: grainlog-users } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 100Gi } }
