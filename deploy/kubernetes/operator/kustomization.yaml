# The operator, beside the schedulers of ../base. docs/operator.md says what to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: windlass
resources:
  - crds.json
  - operator.yaml
