import { poll } from "./api/feeds.js";
import { draw, element, h } from "./dom/draw.js";
import { empty, labelChips, table } from "./parts/layout.js";
import { badge } from "./parts/states.js";
import { ago } from "./parts/time.js";

/** @import { Runner } from "./api/types.js" */

const COLUMNS = ["Runner", "State", "Slots", "Checks", "Labels", "Task kinds", "Last seen"];

export class RunnersView {
  title = "Runners";
  element = element("div.view");
  /** @type {Runner[] | undefined} */
  #runners;

  close = poll("Runners/List", {}, (/** @type {{runners?: Runner[]}} */ { runners = [] }) => {
    this.#runners = runners;
    this.render();
  });

  render() {
    draw(this.element, h("h1", {}, "Runners"), this.#runners && list(this.#runners));
  }
}

/** @param {Runner[]} runners */
function list(runners) {
  if (runners.length) return table("Runners", COLUMNS, runners.map(row));
  return empty(
    "No runners are connected",
    "Tasks and checks wait until one is. Start one where the work is to be done:",
    "windlass-runner --scheduler URL --token-file FILE --data-dir DIR",
  );
}

/** @param {Runner} runner */
function row(runner) {
  const { busy = 0, slots = 0, checks = 0, namespaces } = runner;
  const state = runner.connected ? (runner.pauseReason ? "Paused" : "Connected") : "Disconnected";
  const tools = Object.entries(runner.tools ?? {}).map((pair) => pair.join(" "));
  return h(
    "tr",
    { key: runner.id },
    h(
      "th",
      { scope: "row", title: runner.id },
      runner.name ?? runner.id,
      h("small", {}, `${runner.version ?? ""} · ${namespaces?.join(", ") ?? "all namespaces"}`),
    ),
    h("td.corner", {}, badge(state), runner.pauseReason && h("small", {}, runner.pauseReason)),
    h(
      "td.slots",
      {},
      h("span.meter", {}, h("span.busy", { style: { width: `${(100 * busy) / (slots || 1)}%` } })),
      `${busy} of ${slots} busy`,
    ),
    h("td", { "data-label": "Checks" }, String(checks)),
    h("td", {}, labelChips(runner.labels)),
    h("td.faint.broad", {}, runner.kinds?.join(", "), h("small", {}, tools.join(", "))),
    h("td.faint", { "data-label": "Last seen" }, ago(runner.lastSeenTime)),
  );
}
