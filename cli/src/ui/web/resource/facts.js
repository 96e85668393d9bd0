// The column beside the plan: conditions, checks, inventory, outputs and rules.

import { h } from "../dom/draw.js";
import { count, prose, sortedEntries } from "../parts/layout.js";
import { badge, word } from "../parts/states.js";
import { ago } from "../parts/time.js";

/** @import { Check, Condition, InventoryEntry, Resource, Status } from "../api/types.js" */
/** @import { Content } from "../dom/draw.js" */

const MOST_ENTRIES = 200;
/** Megabytes of text would freeze the page. `windlass outputs` prints a value whole. */
const LONGEST_VALUE = 20_000;

/** @type {Record<string, string>} The conditions that are bad when they are true, and how. */
const WHEN_TRUE = {
  Drifted: "Drifted",
  FetchFailed: "Failed",
  RolledBack: "Failed",
  Stalled: "Failed",
  Suspended: "Paused",
  TriggerFailed: "Failed",
};

/** @type {Record<string, string>} */
const VERDICTS = { True: "Passed", False: "Failed" };

/** @param {Resource} resource */
export function facts({ metadata, status }) {
  return h(
    "aside.facts",
    { "aria-label": "Status" },
    section("Conditions", status.conditions, conditionEntry),
    section("Checks", status.checks, checkEntry),
    section("Inventory", status.inventory, thingEntry),
    section("Outputs", sortedEntries(status.outputs), valueEntry),
    section("Rules", rules(status), ruleEntry),
    section("Annotations", sortedEntries(metadata.annotations), valueEntry),
  );
}

/**
 * @template Item
 * @param {string} title
 * @param {Item[] | undefined} items
 * @param {(item: Item, place: number, all: Item[]) => Content[]} entry
 */
function section(title, items, entry) {
  if (!items?.length) return undefined;
  const entries = items.slice(0, MOST_ENTRIES).map((...it) => h("li", {}, entry(...it)));
  const more = items.length - MOST_ENTRIES;
  return h(
    "section.card",
    { "aria-label": title },
    h("h2", {}, title),
    h("ul", {}, entries, more > 0 && h("li.faint", {}, `And ${count(more)} more.`)),
  );
}

/**
 * @param {Condition} condition
 * @param {number} place
 * @param {Condition[]} all
 */
function conditionEntry({ type, status, reason, message, lastTransitionTime }, place, all) {
  const repeated = all.findIndex((it) => it.message === message) < place;
  const warning = WHEN_TRUE[type];
  const state = warning ? { True: warning, False: "Passed" }[status] : VERDICTS[status];
  return [
    h("div.spread", {}, h("b", {}, type), badge(state ?? "Pending", status)),
    h("p.spread.faint", {}, h("span", {}, reason), ago(lastTransitionTime)),
    !repeated && message && h("p.faint", {}, prose(message)),
  ];
}

/** @param {Check} check */
function checkEntry({ name, status, message }) {
  const verdict = VERDICTS[status];
  return [
    h("div.spread", {}, h("b", {}, name), verdict ? badge(verdict) : badge("Running", "Checking")),
    message && h("p.faint", {}, prose(message)),
  ];
}

/** @param {InventoryEntry} entry */
function thingEntry({ task, kind, state, detail, differences, fault, observeTime }) {
  const looked = observeTime ? badge("Passed", "In sync") : badge("Pending", "Not observed");
  const verdict = fault ? badge("Failed", "Fault") : differences ? badge("Drifted") : looked;
  const seen = [...new Set([kind, state && word(state).toLowerCase(), detail])]
    .filter(Boolean)
    .join(" · ");
  return [
    h("div.spread", {}, h("b", {}, task), verdict),
    h("p.spread.faint", {}, h("span", {}, seen), ago(observeTime)),
    fault && h("p.bad", {}, prose(fault)),
    differences && h("pre.differences", {}, differences.join("\n")),
  ];
}

/**
 * Those that bear on it, be they its own or its Blueprint's, which the spec does not show.
 * @param {Status} status
 */
function rules(status) {
  const { group, groupLimit = 0, groupHaltAfterFailures: halt, inventory, onDelete } = status;
  const all = {
    Group: group && `${count(groupLimit)} at a time`,
    "Group halts after": halt && `${count(halt)} ${halt === 1 ? "failure" : "failures"}`,
    "On drift": inventory && word(status.drift).toLowerCase(),
    "On deletion": status.preventDestroy ? "refuse" : onDelete && word(onDelete).toLowerCase(),
  };
  return Object.entries(all).flatMap(([name, value]) => (value ? { name, value } : []));
}

/** @param {{name: string, value: string}} rule */
function ruleEntry({ name, value }) {
  return [h("p.spread", {}, h("span.faint", {}, name), value)];
}

/** @param {[string, unknown]} entry */
function valueEntry([name, value]) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const cut = text.length - LONGEST_VALUE;
  const shown = cut > 0 ? `${text.slice(0, LONGEST_VALUE)}… and ${cut} more characters` : text;
  return [h("p.faint", {}, name), h("pre.value", {}, shown)];
}
