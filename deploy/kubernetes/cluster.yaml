# Three servers on one bucket. They need the Secrets grainlog-users and grainlog-store: see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: grainlog
  labels: { app.kubernetes.io/name: grainlog }
spec:
  selector: { app.kubernetes.io/name: grainlog }
  # An HTTP session lives on the node that began it.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8123, targetPort: http }
    - { name: native, port: 9000, targetPort: native }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: grainlog
spec:
  replicas: 3
  # All nodes must run the same release.
  strategy: { type: Recreate }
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: grainlog }
      containers:
        - name: grainlog
          image: grainlog:0.1.0
          args: [serve]
          # GRAINLOG_STORE, and the store's own variables.
          envFrom:
            - secretRef: { name: grainlog-store }
          env:
            - { name: GRAINLOG_USERS, value: /etc/grainlog/users }
            # The line port takes no password.
            - { name: GRAINLOG_LINE, value: "off" }
            - { name: GRAINLOG_LOG_FORMAT, value: json }
            # Half of the container's memory.
            - { name: GRAINLOG_QUERY_MEMORY, value: 2GiB }
            - { name: GRAINLOG_MAX_SPILL, value: 16GiB }
            - { name: GRAINLOG_CACHE_SIZE, value: 20GiB }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: GRAINLOG_CLUSTER, value: "$(POD_IP):9100" }
          ports:
            - { name: http, containerPort: 8123 }
            - { name: native, containerPort: 9000 }
            - { name: cluster, containerPort: 9100 }
          # Ten minutes, as a start after a crash replays the tables' logs.
          startupProbe: { httpGet: { path: /health, port: http }, periodSeconds: 2, failureThreshold: 300 }
          livenessProbe: { httpGet: { path: /health, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /ready, port: http }, timeoutSeconds: 5, periodSeconds: 5 }
          resources:
            requests: { cpu: "1", memory: 4Gi, ephemeral-storage: 40Gi }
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
        # For the cache and for queries that spill. Every acknowledged row is in the bucket.
        - { name: data, emptyDir: { sizeLimit: 40Gi } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: grainlog
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: grainlog }
