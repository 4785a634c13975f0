apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, scaling.yaml]

# Set these for your cluster: where you pushed the image, and where Kafka is.
images:
  - name: skipwise
    newName: skipwise
    newTag: 0.3.0
configMapGenerator:
  - name: skipwise
    literals:
      - SKIPWISE_BROKERS=kafka.default.svc:9092

# The autoscaler reads lag from the same brokers as the workers use.
replacements:
  - source: {kind: ConfigMap, name: skipwise, fieldPath: data.SKIPWISE_BROKERS}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
