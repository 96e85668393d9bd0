# A small company's repository: three environments, each with a network, a database, a shop and its
# routes, and 20 tenants. Needs tofu or terraform, Ansible, Helm, kubectl, and a cluster as the runner's
# current context, where it makes the namespaces `company-*`. It writes /tmp/company-*.conf too.
#
# Make a git repository of this folder. Then, beside `windlass dev`:
#
#   windlass follow . --name platform --path envs --namespaces dev,staging,prod --wait
#   windlass preview platform --ref BRANCH
#
# To try it with no git, apply this file in place of `follow`.
apiVersion: windlass/v1
kind: Resource
metadata: {name: platform}
spec:
  source: {path: .}
  tasks:
    - {name: all, kind: Manifests, spec: {path: envs, namespaces: [dev, staging, prod]}}
