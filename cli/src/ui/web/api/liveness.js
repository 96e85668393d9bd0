// Whether what is on the page is current: it is when every feed is.

/** @typedef {{state: "connecting" | "live" | "broken", cause?: string}} Health */

/** @type {Map<object, Health>} */
const feeds = new Map();

/** Fires `change` when `worstHealth` may have changed. */
export const liveness = new EventTarget();

/**
 * @param {object} feed
 * @param {Health} [health] Left out when the feed is over.
 */
export function reportHealth(feed, health) {
  const before = feeds.get(feed);
  if (before?.state === health?.state && before?.cause === health?.cause) return;
  if (health) feeds.set(feed, health);
  else feeds.delete(feed);
  liveness.dispatchEvent(new Event("change"));
}

/** @returns {Health} */
export function worstHealth() {
  const all = [...feeds.values()];
  return (
    all.find(({ state }) => state === "broken") ??
    all.find(({ state }) => state === "connecting") ?? { state: "live" }
  );
}
