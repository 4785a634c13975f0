# Needs KEDA. Each change of size is a rebalance, so it grows fast and shrinks slowly.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: skipwise
spec:
  scaleTargetRef:
    kind: StatefulSet
    name: skipwise
  minReplicaCount: 2
  maxReplicaCount: 8  # one for each partition; more would idle
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
        scaleDown:
          stabilizationWindowSeconds: 900
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: set-by-kustomization
        consumerGroup: skipwise.workers
        topic: skipwise.events
        offsetResetPolicy: earliest
        lagThreshold: "20000"  # waiting events for each worker
