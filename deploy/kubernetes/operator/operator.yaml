apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass-operator
---
# Its own kinds, in every namespace: one that is being deleted loses its RoleBindings at once, and
# the operator has yet to remove its finalizers there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-operator
rules:
  - apiGroups: [k8s.windlass]
    resources: [resources, blueprints]
    verbs: [get, list, watch, patch]
  - apiGroups: [k8s.windlass]
    resources: [resources/status, blueprints/status]
    verbs: [update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # To tell an object that someone deletes from one that goes with its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [resources.k8s.windlass, blueprints.k8s.windlass]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-operator}
subjects:
  - {kind: ServiceAccount, name: windlass-operator, namespace: windlass}
---
# Bind this with a RoleBinding in each namespace that the operator serves, and in no other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-operator-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-operator
  labels: {app.kubernetes.io/name: windlass-operator}
spec:
  # It keeps nothing of its own, and resources go on without it.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: windlass-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: windlass-operator}
    spec:
      serviceAccountName: windlass-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: windlass-operator
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: WINDLASS_SCHEDULER
              value: "\
                https://windlass-scheduler-0.windlass-scheduler.$(NAMESPACE).svc:7420,\
                https://windlass-scheduler-1.windlass-scheduler.$(NAMESPACE).svc:7420,\
                https://windlass-scheduler-2.windlass-scheduler.$(NAMESPACE).svc:7420"
            - name: WINDLASS_NAMESPACES
              valueFrom:
                configMapKeyRef: {name: windlass-operator, key: namespaces}
            - {name: WINDLASS_TOKEN_FILE, value: /etc/windlass/token}
            - {name: WINDLASS_CA_CERT, value: /etc/windlass/ca.crt}
            - {name: WINDLASS_LOG_FORMAT, value: json}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: access, mountPath: /etc/windlass, readOnly: true}
      volumes:
        - name: access
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: windlass-operator
                  items: [{key: token, path: token}]
              - secret:
                  name: windlass-tls
                  items: [{key: ca.crt, path: ca.crt}]
