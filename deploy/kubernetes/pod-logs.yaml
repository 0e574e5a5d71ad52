# Sends the logs of every pod on every node to the Service grainlog. It needs the Secret grainlog-shipper: see
# docs/kubernetes.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: grainlog-pod-logs
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: grainlog-pod-logs }
  template:
    metadata:
      labels: { app.kubernetes.io/name: grainlog-pod-logs }
    spec:
      automountServiceAccountToken: false
      tolerations:
        - { operator: Exists }
      containers:
        - name: import
          image: grainlog:0.1.0
          args: [import, --follow, /var/log/pods, --host, grainlog, --port, "9000", --user, shipper]
          env:
            - { name: GRAINLOG_PASSWORD, valueFrom: { secretKeyRef: { name: grainlog-shipper, key: token } } }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            # Only root can read the files, and as their owner it needs no capability.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: pods, mountPath: /var/log/pods, readOnly: true }
      volumes:
        - { name: pods, hostPath: { path: /var/log/pods, type: Directory } }
