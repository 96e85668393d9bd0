// Which members the address asks for.

import { STANDINGS } from "./standing.js";

/** @import { Labels } from "../api/types.js" */
/** @import { Member } from "./members.js" */
/** @import { Standing } from "./standing.js" */

/** One term of a selector: `k`, `!k`, `k=v`, `k!=v`, `k in (a,b)` or `k notin (a,b)`. */
const TERM = /^(?:(!?)\s*([^\s=!(),]+)|([^\s=!(),]+)(?:\s*(==?|!=)(.*)|\s+(in|notin)\s*\((.*)\)))$/;

/**
 * A standing as the address spells it.
 * @param {Standing} standing
 */
export function slug(standing) {
  return standing.toLowerCase().replaceAll(" ", "-");
}

/**
 * Sorts the members that pass every filter but `state` by their standing.
 * @param {Member[]} members
 * @param {URLSearchParams} query
 * @returns {{byStanding: Map<Standing, Member[]>, badTerm?: string}}
 */
export function sift(members, query) {
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const namespace = query.get("namespace");
  const group = query.get("group");
  const terms = (query.get("labels") ?? "").split(/,(?![^(]*\))/).map((term) => term.trim());
  const tests = terms.flatMap((term) => labelTest(term) ?? []);
  /** @type {Map<Standing, Member[]>} */
  const byStanding = new Map(STANDINGS.map((standing) => [standing, []]));
  for (const member of members) {
    const { metadata, status } = member.resource;
    const passes =
      (!namespace || metadata.namespace === namespace) &&
      (!group || status.group === group) &&
      words.every((word) => member.text.includes(word)) &&
      tests.every((test) => test(metadata.labels ?? {}));
    if (passes) byStanding.get(member.standing)?.push(member);
  }
  return { byStanding, badTerm: terms.find((term) => term && !labelTest(term)) };
}

/**
 * @param {string} term
 * @returns {((labels: Labels) => boolean) | undefined} Nothing if it is not a term.
 */
function labelTest(term) {
  const match = TERM.exec(term);
  if (!match) return undefined;
  const [, not, bare, key = "", comparison, value = "", membership, list] = match;
  if (bare) return (labels) => Object.hasOwn(labels, bare) === !not;
  const values = (list?.split(",") ?? [value]).map((it) => it.trim());
  const negated = comparison === "!=" || membership === "notin";
  return (labels) => values.some((it) => labels[key] === it) !== negated;
}
