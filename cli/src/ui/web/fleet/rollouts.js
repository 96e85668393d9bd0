// How far each concurrency group has got.

import { h } from "../dom/draw.js";
import { count } from "../parts/layout.js";
import { badge } from "../parts/states.js";
import { amendedLink } from "../route.js";
import { condition } from "./standing.js";

/** @import { Member } from "./members.js" */
/** @import { Standing } from "./standing.js" */

/**
 * @typedef {object} Rollout
 * @property {string} group
 * @property {number} limit
 * @property {boolean} halted
 * @property {number} total
 * @property {Record<Share, number>} shares
 */

/** @typedef {typeof SHARES[number][0]} Share */

const MOST_SHOWN = 6;

const SHARES = /** @type {const} */ ([
  ["ready", "good"],
  ["failed", "bad"],
  ["under way", "busy"],
  ["waiting", "rest"],
]);

/** @type {Record<Standing, Share>} */
const SHARE_OF = {
  Ready: "ready",
  Drifted: "ready",
  Failed: "failed",
  "In progress": "under way",
  "Needs a person": "under way",
  Blocked: "waiting",
  Queued: "waiting",
};

/**
 * The halted first, then the unfinished.
 * @param {Member[]} members
 */
export function tallyRollouts(members) {
  /** @type {Map<string, Rollout>} */
  const rollouts = new Map();
  for (const { resource, standing } of members) {
    const { group, groupLimit: limit = 0 } = resource.status;
    if (!group) continue;
    const rollout = rollouts.get(group) ?? {
      group,
      limit,
      halted: false,
      total: 0,
      shares: { ready: 0, failed: 0, "under way": 0, waiting: 0 },
    };
    rollout.total += 1;
    rollout.shares[SHARE_OF[standing]] += 1;
    rollout.halted ||= condition(resource, "Ready")?.reason === "GroupHalted";
    rollouts.set(group, rollout);
  }
  /** @param {Rollout} it */
  const rank = (it) => (it.halted ? 0 : it.shares.ready < it.total ? 1 : 2);
  return [...rollouts.values()].sort((a, b) => rank(a) - rank(b) || a.group.localeCompare(b.group));
}

/** @param {Rollout[]} rollouts */
export function rolloutCards(rollouts) {
  const more = rollouts.length - MOST_SHOWN;
  return h(
    "section.rollouts",
    { "aria-label": "Rollouts" },
    h("ul", {}, rollouts.slice(0, MOST_SHOWN).map(card)),
    more > 0 && h("p.faint", {}, `And ${count(more)} more. Search for a group's name to see it.`),
  );
}

/** @param {Rollout} rollout */
function card({ group, limit, halted, total, shares }) {
  const present = SHARES.filter(([share]) => shares[share]);
  const rest = present.slice(shares.ready ? 1 : 0).map(([it]) => `${count(shares[it])} ${it}`);
  const moving = shares["under way"] + shares.waiting > 0;
  const settled = shares.failed ? badge("Failed") : badge("Ready", "Complete");
  return h(
    "li.card",
    { key: group },
    h(
      "div.spread",
      {},
      h("h2", {}, h("a", { href: amendedLink({ group, page: undefined }) }, group)),
      halted ? badge("Halted") : moving ? badge("In progress", "Rolling out") : settled,
    ),
    h(
      "div.meter",
      {},
      present.map(([share, tone]) => h(`span.${tone}`, { style: { "flex-grow": shares[share] } })),
    ),
    h(
      "p.spread.faint",
      {},
      h("span", {}, [`${count(shares.ready)} of ${count(total)} ready`, ...rest].join(" · ")),
      h("span.whole", {}, `${count(limit)} at a time`),
    ),
  );
}
