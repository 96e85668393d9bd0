# Argo CD's health check for both kinds. Merge it into the ConfigMap argocd-cm:
#
#   kubectl patch configmap argocd-cm -n argocd --patch-file argocd-health.yaml
data:
  resource.customizations.health.k8s.windlass_Resource: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this spec yet"}
    end
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {}
    local health = "Progressing"
    if ready.status == "False" and ready.reason ~= "Deleting" then
      health = "Degraded"
    elseif ready.reason == "Suspended" or status.approvals ~= nil then
      health = "Suspended"
    elseif ready.status == "True" then
      health = "Healthy"
    end
    return {status = health, message = ready.message}
  resource.customizations.health.k8s.windlass_Blueprint: *health
