import { retryFromButton, runButtons } from "../actions/offers.js";
import { poll, stream } from "../api/feeds.js";
import { batched } from "../dom/batch.js";
import { draw, element, h } from "../dom/draw.js";
import { assess, condition } from "../fleet/standing.js";
import { empty, labelChips } from "../parts/layout.js";
import { badge } from "../parts/states.js";
import { WatchedRun } from "../plan/run.js";
import { amendedLink, currentRoute, fleetLink, numberInRoute, resourceLink } from "../route.js";
import { callouts } from "./callouts.js";
import { facts } from "./facts.js";
import { historyTable } from "./history.js";
import { specText } from "./spec.js";

/** @import { Scene } from "../actions/offers.js" */
/** @import { Changes, Identity, Resource, Run, Target } from "../api/types.js" */

/** @type {[string, string | undefined][]} */
const TABS = [
  ["Plan", undefined],
  ["History", "history"],
  ["Spec", "spec"],
];

export class ResourceView {
  element = element("div.view");
  #target;
  #identity;
  #stopWatching;
  #closed = false;
  /** @type {Resource | undefined} */
  #resource;
  /** Why there is no resource; empty until that is known. */
  #absence = "";
  /** @type {{id: string, watched: WatchedRun} | undefined} */
  #shown;
  /** @type {{runs: Run[], stop: () => void} | undefined} Kept while its tab is open. */
  #history;
  #changed = batched(100, () => this.render());

  /**
   * @param {Target} target
   * @param {Identity} identity
   */
  constructor(target, identity) {
    this.title = target.name;
    this.#target = target;
    this.#identity = identity;
    let fresh = true;
    this.#stopWatching = stream("Resources/Watch", {
      request: () => {
        fresh = true;
        return target;
      },
      onMessage: (/** @type {Changes} */ { resources, removed }) => {
        if (fresh || removed || resources) this.#resource = resources?.at(-1);
        fresh = false;
        this.#absence = removed ? "It has been deleted." : "It appears here if it is applied.";
        this.#changed();
      },
      onEnd: ({ code, message }) => {
        this.#resource = undefined;
        this.#absence = message || code;
        this.#changed();
      },
    });
  }

  close() {
    this.#closed = true;
    this.#stopWatching();
    this.#shown?.watched.close();
    this.#history?.stop();
  }

  render() {
    if (this.#closed) return;
    const resource = this.#resource;
    const tab = currentRoute().query.get("tab") ?? undefined;
    const watched = this.#watchRun();
    const runs = this.#watchHistory(tab === "history" && resource !== undefined);
    if (!resource) {
      const title = `No resource ${this.#target.namespace}/${this.#target.name}`;
      const loading = h("p.faint", {}, "Loading…");
      return draw(this.element, this.#absence ? empty(title, this.#absence) : loading);
    }
    const scene = watched?.run && {
      identity: this.#identity,
      target: this.#target,
      run: watched.run,
      tasks: watched.tasks,
      current: isCurrent(resource, watched.run),
    };
    const other = runs
      ? historyTable(this.#target, runs)
      : tab === "spec" && specText(resource.spec ?? {});
    if (other) watched?.closeLog();
    const content =
      other ||
      (watched?.content((task) => scene && retryFromButton(scene, task)) ??
        empty("Nothing has run yet", "Its plan appears here when its first run starts."));
    draw(
      this.element,
      heading(resource, scene),
      callouts(resource, scene),
      tabs(resource, tab),
      h("div.columns", {}, h("div.stack", {}, content), facts(resource)),
    );
    if (!other) watched?.settle();
  }

  /** The run that the address names, or else the latest. */
  #watchRun() {
    const resource = this.#resource;
    const number = resource && (numberInRoute("run") || resource.status.lastRun?.number);
    const id = `${resource?.metadata.uid} ${number}`;
    if (this.#shown?.id !== id) {
      this.#shown?.watched.close();
      this.#shown = number
        ? { id, watched: new WatchedRun(this.#target, number, this.#changed) }
        : undefined;
    }
    return this.#shown?.watched;
  }

  /** @param {boolean} wanted */
  #watchHistory(wanted) {
    if (!wanted) {
      this.#history?.stop();
      this.#history = undefined;
      return undefined;
    }
    this.#history ??= {
      runs: [],
      stop: poll("Runs/List", this.#target, (/** @type {{runs?: Run[]}} */ { runs = [] }) => {
        if (this.#history) this.#history.runs = runs;
        this.#changed();
      }),
    };
    return this.#history.runs;
  }
}

/**
 * Whether a retry could mean this run: it is the latest, or the one that left the resource stalled.
 * @param {Resource} resource
 * @param {Run} run
 */
function isCurrent(resource, run) {
  const latest = resource.status.lastRun;
  const stalled = condition(resource, "Stalled")?.message ?? "";
  const blamed = Number(/^run (\d+)/.exec(stalled)?.[1]);
  return run.number === latest?.number || (run.number === blamed && Boolean(latest?.endTime));
}

/**
 * @param {Resource} resource
 * @param {Scene | undefined} scene
 */
function heading(resource, scene) {
  const { name, namespace, labels, deleteTime } = resource.metadata;
  const { group } = resource.status;
  return h(
    "div.heading",
    {},
    h("a.namespace", { href: fleetLink({ namespace }) }, `${namespace} /`),
    h("h1", {}, name),
    badge(assess(resource).standing),
    deleteTime && badge("Cancelled", "Being deleted"),
    labelChips(labels, (label) => fleetLink({ labels: label })),
    group && h("a.chip", { href: fleetLink({ group }) }, `group ${group}`),
    h("div.buttons", {}, scene && runButtons(scene)),
  );
}

/**
 * @param {Resource} resource
 * @param {string | undefined} current
 */
function tabs({ metadata, status }, current) {
  const pinned = numberInRoute("run");
  const latest = status.lastRun?.number;
  const links = TABS.map(([label, tab]) =>
    h("a", { href: amendedLink({ tab }), "aria-current": tab === current && "true" }, label),
  );
  return h(
    "nav.tabs.ruled",
    { "aria-label": "Resource" },
    links,
    Boolean(pinned && latest && pinned !== latest) &&
      h("a.newer", { href: resourceLink(metadata) }, `Go to the latest run, ${latest}`),
  );
}
