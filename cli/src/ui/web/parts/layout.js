// Small pieces that several views are made of.

import { h } from "../dom/draw.js";
import { plainText } from "../log/ansi.js";

/** @import { Labels } from "../api/types.js" */
/** @import { Content, Shape } from "../dom/draw.js" */

const NUMBER = new Intl.NumberFormat("en");

/** @param {number} number */
export function count(number) {
  return NUMBER.format(number);
}

/**
 * @template Value
 * @param {Record<string, Value>} [record]
 */
export function sortedEntries(record = {}) {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}

/**
 * A message of the scheduler's, which puts names in backticks and may quote a log.
 * @param {string} [message]
 * @returns {Content[]}
 */
export function prose(message = "") {
  const pieces = plainText(message).split(/`([^`\n]+)`/);
  return pieces.map((piece, position) => (position % 2 ? h("code", {}, piece) : piece));
}

/**
 * @param {Labels | undefined} labels
 * @param {(label: string) => string} [linkTo]
 */
export function labelChips(labels, linkTo) {
  const texts = sortedEntries(labels).map(([key, value]) => `${key}=${value}`);
  const tag = linkTo ? "a.chip" : "span.chip";
  const chips = texts.map((text) => h(tag, { title: text, href: linkTo?.(text) }, text));
  return h("span.chips", {}, chips);
}

/**
 * @param {string} name
 * @param {string[]} columns
 * @param {Shape[]} rows
 */
export function table(name, columns, rows) {
  const headings = columns.map((column) => h("th", { scope: "col", "data-name": column }, column));
  return h(
    `div.card.listing.${name.toLowerCase()}`,
    { key: name, tabindex: -1 },
    h("table", { "aria-label": name }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)),
  );
}

/**
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export function empty(title, advice, command) {
  return h(
    "div.card.empty",
    {},
    h("h2", {}, title),
    h("p.faint", {}, prose(advice)),
    command && h("pre", {}, command),
  );
}
