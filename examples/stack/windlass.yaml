# Terraform names a database, a script migrates it, Helm releases a chart that points to it, and a
# check finds it. Needs tofu or terraform, python3, Helm 4, and a cluster as your kubeconfig's
# current context, where it makes one ConfigMap in the namespace `windlass-stack`. From this folder:
#
#   windlass run -f windlass.yaml
#   windlass run -f windlass.yaml                      # runs nothing, and looks for drift
#   kubectl delete configmap shop -n windlass-stack
#   windlass run -f windlass.yaml --sync               # puts it back
#   windlass run -f windlass.yaml --param version=1.5
#
# To remove it, start `windlass dev` here, and give `windlass delete shop --wait` beside it.
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop}
spec:
  source: {path: .}
  params: {version: "1.4", folder: /tmp}
  rerunOn: [shop-admin]
  tasks:
    - name: infra
      kind: Terraform
      spec:
        path: infra
        vars: {folder: "{{ params.folder }}"}
    - name: migrate
      kind: Exec
      spec:
        command: python3 db/migrate.py {{ outputs.database }}
        env: {ADMIN_PASSWORD: "{{ secrets.shop_admin.password }}"}
    - name: app
      kind: Helm
      spec:
        chart: ./chart
        namespace: windlass-stack
        values: {database: "{{ outputs.database }}", version: "{{ params.version }}"}
  healthChecks:
    - {name: database, exec: "test -s {{ outputs.database }}", continuous: true}
---
# A real one is applied by itself, and stays out of git.
apiVersion: windlass/v1
kind: Secret
metadata: {name: shop-admin}
stringData: {password: change-me}
