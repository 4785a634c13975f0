# All state is in Kafka. A pod's volume saves it reading that again, and holds its name in the group, so a restart
# or a rolling upgrade moves no partitions. The autoscaler sets the number of replicas.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skipwise
spec:
  serviceName: skipwise-workers
  podManagementPolicy: Parallel
  # No erasure reaches a volume that has no pod.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: skipwise}
  template:
    metadata:
      labels: {app.kubernetes.io/name: skipwise}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # or the Services below would add SKIPWISE_* variables of its own
      securityContext:
        fsGroupChangePolicy: OnRootMismatch
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: skipwise
          env:
            - {name: SKIPWISE_STANDBYS, value: "1"}
            - {name: SKIPWISE_STATIC_MEMBERSHIP, value: "true"}
            - {name: SKIPWISE_SESSION_TIMEOUT, value: "60"}  # longer than a pod takes to come back
          envFrom:
            - configMapRef: {name: skipwise}
            - secretRef: {name: skipwise}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:  # a policy other than the default compiles its kernels first
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:  # slow to fail, since a rebalance makes every worker unready for a moment
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: skipwise-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # Prometheus can find every worker by this name
  selector: {app.kubernetes.io/name: skipwise}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: skipwise
spec:
  selector: {app.kubernetes.io/name: skipwise}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skipwise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: skipwise}
