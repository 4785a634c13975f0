# All state is in Kafka, so a pod's disk is only a cache. The autoscaler sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skipwise
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: skipwise}
  template:
    metadata:
      labels: {app.kubernetes.io/name: skipwise}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # or the Service below would add SKIPWISE_* variables of its own
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: skipwise
          envFrom:
            - configMapRef: {name: skipwise}
            - secretRef: {name: skipwise}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:  # the first start compiles the kernels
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
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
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
