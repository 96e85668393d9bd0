// How far each concurrency group has got.

import { h } from "../dom/draw.js";
import { count } from "../parts/layout.js";
import { badge } from "../parts/states.js";
import { amendedLink, resourceLink } from "../route.js";
import { blueprints } from "./blueprint.js";
import { condition } from "./standing.js";

/** @import { Metadata } from "../api/types.js" */
/** @import { Member } from "./members.js" */
/** @import { Standing } from "./standing.js" */

/**
 * @typedef {object} Rollout
 * @property {string} group
 * @property {number} limit
 * @property {boolean} halted
 * @property {boolean} moving Something runs, or will with no help.
 * @property {Metadata[]} culprits The failures that count towards a halt.
 * @property {Map<string, number>} versions How many have applied each Blueprint version.
 * @property {number} total
 * @property {Record<Share, number>} shares
 */

/** @typedef {typeof SHARES[number][0]} Share */

const MOST_SHOWN = 6;
const MOST_NAMED = 3;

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
    /** @type {Rollout} */
    const rollout = rollouts.get(group) ?? {
      group,
      limit,
      halted: false,
      moving: false,
      culprits: [],
      versions: new Map(),
      total: 0,
      shares: { ready: 0, failed: 0, "under way": 0, waiting: 0 },
    };
    rollout.total += 1;
    rollout.shares[SHARE_OF[standing]] += 1;
    rollout.halted ||= condition(resource, "Ready")?.reason === "GroupHalted";
    rollout.moving ||= standing === "Queued" || SHARE_OF[standing] === "under way";
    if (resource.status.countsAgainstGroup) rollout.culprits.push(resource.metadata);
    const { versions } = rollout;
    const { wanted, applied } = blueprints(resource.status);
    if (wanted) versions.set(wanted, versions.get(wanted) ?? 0);
    if (applied) versions.set(applied, (versions.get(applied) ?? 0) + 1);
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
function card(rollout) {
  const { group, limit, halted, total, shares, versions } = rollout;
  const present = SHARES.filter(([share]) => shares[share]);
  const rest = present.slice(shares.ready ? 1 : 0).map(([it]) => `${count(shares[it])} ${it}`);
  const tally = [...versions]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([version, members]) => `${count(members)} on ${version}`);
  return h(
    "li.card",
    { key: group },
    h(
      "div.spread",
      {},
      h("h2", {}, h("a", { href: amendedLink({ group, page: undefined }) }, group)),
      verdict(rollout),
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
    tally.length > 0 && h("p.faint", {}, tally.join(" · ")),
    halted && wayOn(rollout),
  );
}

/** @param {Rollout} rollout */
function verdict({ halted, moving, shares }) {
  if (halted) return badge("Halted");
  if (moving) return badge("In progress", "Rolling out");
  if (shares.failed) return badge("Failed");
  return shares.waiting ? badge("Blocked") : badge("Ready", "Complete");
}

/**
 * What halted it, and what lifts the halt. The failures may be out of the token's reach.
 * @param {Rollout} rollout
 */
function wayOn({ group, culprits }) {
  const links = culprits
    .slice(0, MOST_NAMED)
    .flatMap((it, place) => [place > 0 && ", ", h("a", { href: resourceLink(it) }, it.name)]);
  const more = culprits.length - MOST_NAMED;
  return h(
    "p",
    {},
    "Mend ",
    links.length ? links : "what failed",
    more > 0 && ` and ${count(more)} more`,
    ", or let the rest take the change as it is: ",
    h("code", {}, `windlass resume --group ${group}`),
  );
}
