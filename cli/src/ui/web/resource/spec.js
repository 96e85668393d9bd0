// A spec, laid out as YAML.

import { h } from "../dom/draw.js";
import { sortedEntries } from "../parts/layout.js";

/** @import { Struct } from "../api/types.js" */

/** The keys that a reader looks for first. A `Struct` keeps no order of its own. */
const LEADING = ["name", "kind"];

/** Text that reads as the same text without quotes. */
const PLAIN = /^(?!(?:true|false|null)$)[a-z_/][\w./=@-]*(?: [\w./=@-]+)*$/i;

/** @type {WeakMap<Struct, string>} A spec may be megabytes long, and is drawn every second. */
const texts = new WeakMap();

/** @param {Struct} spec */
export function specText(spec) {
  if (!texts.has(spec)) texts.set(spec, yaml(spec, "").trimStart());
  return h("pre.card.spec", {}, texts.get(spec));
}

/**
 * What follows a key's colon: a scalar on the same line, or else lines below it.
 * @param {unknown} value
 * @param {string} indent
 * @returns {string}
 */
function yaml(value, indent) {
  if (typeof value === "string" && /^\S.*\n/.test(value) && !value.endsWith("\n\n")) {
    const lines = value.replace(/\n$/, "").split("\n");
    return ` ${value.endsWith("\n") ? "|" : "|-"}${lines.map((it) => `\n${indent}${it}`).join("")}`;
  }
  if (typeof value !== "object" || !value || !Object.keys(value).length) return ` ${scalar(value)}`;
  const inner = `${indent}  `;
  if (Array.isArray(value)) {
    return value.map((item) => `\n${indent}- ${yaml(item, inner).trimStart()}`).join("");
  }
  /** @param {string} key */
  const rank = (key) => (LEADING.includes(key) ? LEADING.indexOf(key) : LEADING.length);
  return sortedEntries({ ...value })
    .sort(([a], [b]) => rank(a) - rank(b))
    .map(([key, item]) => `\n${indent}${scalar(key)}:${yaml(item, inner)}`)
    .join("");
}

/** @param {unknown} value */
function scalar(value) {
  return typeof value === "string" && PLAIN.test(value) ? value : JSON.stringify(value);
}
