// Which Blueprint a resource is on, and which it is going to.

/** @import { Status } from "../api/types.js" */

/**
 * Such as `shop 2`; each is empty if there is none.
 * @param {Status} status
 */
export function blueprints(status) {
  const { blueprint, blueprintVersion, appliedBlueprint, appliedBlueprintVersion } = status;
  return {
    wanted: blueprint ? `${blueprint} ${blueprintVersion}` : "",
    applied: appliedBlueprint ? `${appliedBlueprint} ${appliedBlueprintVersion}` : "",
  };
}

/**
 * Such as `shop 2`, or `shop 1 → 2` until the phases of the new version have succeeded.
 * @param {Status} status
 */
export function blueprintLabel(status) {
  const { wanted, applied } = blueprints(status);
  if (!wanted || !applied || wanted === applied) return wanted;
  const isUpgrade = status.blueprint === status.appliedBlueprint;
  return `${applied} → ${isUpgrade ? status.blueprintVersion : wanted}`;
}
