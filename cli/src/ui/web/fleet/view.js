import { batched } from "../dom/batch.js";
import { draw, element, h } from "../dom/draw.js";
import { count, empty } from "../parts/layout.js";
import { sign, toneOf } from "../parts/states.js";
import { amend, currentRoute, fleetLink } from "../route.js";
import { sift, slug } from "./filter.js";
import { Members } from "./members.js";
import { rolloutCards, tallyRollouts } from "./rollouts.js";
import { fleetTable } from "./table.js";

/** @import { Member } from "./members.js" */
/** @import { Standing } from "./standing.js" */

const FILTERS = ["q", "namespace", "labels", "group", "state"];

export class FleetView {
  title = "Fleet";
  element = element("div.view");
  #members = new Members(batched(250, () => this.render()));
  /** @type {{inputs: string, survey: ReturnType<typeof survey>} | undefined} */
  #last;

  /** The watch goes on, since the view is shown again. */
  close() {}

  focusSearch() {
    this.element.querySelector("input")?.select();
    this.element.querySelector("input")?.focus();
  }

  render() {
    if (!this.element.isConnected) return;
    const { query } = currentRoute();
    const { all, revision } = this.#members;
    const inputs = `${revision} ${query}`;
    if (this.#last?.inputs !== inputs) this.#last = { inputs, survey: survey(all, query) };
    const { byStanding, badTerm, namespaces, rollouts, matches } = this.#last.survey;
    const size = `${count(all.length)} ${all.length === 1 ? "resource" : "resources"}`;
    draw(
      this.element,
      h("div.heading", {}, h("h1", {}, "Fleet"), revision > 0 && h("span.faint", {}, size)),
      stateButtons(byStanding, query.get("state"), revision > 0),
      filterFields(query, namespaces, badTerm),
      rollouts.length > 0 && rolloutCards(rollouts),
      this.#listing(matches),
    );
  }

  /** @param {Member[]} matches */
  #listing(matches) {
    const { all, refusal, revision } = this.#members;
    if (refusal) return empty("The fleet cannot be shown", refusal);
    if (!revision) return h("p.faint", {}, "Loading…");
    if (matches.length) return fleetTable(matches);
    if (all.length) return empty("No resource matches", "Change the filters, or clear them.");
    return empty(
      "No resources yet",
      "Apply a manifest, and it appears here as it runs.",
      "windlass apply -f FILE",
    );
  }
}

/**
 * All that takes a pass over the whole fleet.
 * @param {Member[]} members
 * @param {URLSearchParams} query
 */
function survey(members, query) {
  const { byStanding, badTerm } = sift(members, query);
  const state = query.get("state");
  const chosen = [...byStanding].filter(([standing]) => !state || slug(standing) === state);
  const matches = chosen.flatMap(([, some]) => some);
  const groups = new Set(matches.map(({ resource }) => resource.status.group));
  const rollouts = tallyRollouts(members).filter(({ group }) => groups.has(group));
  const namespaces = new Set(members.map(({ resource }) => resource.metadata.namespace));
  return { byStanding, badTerm, matches, rollouts, namespaces };
}

/**
 * @param {Map<Standing, Member[]>} byStanding
 * @param {string | null} state
 * @param {boolean} known Before the fleet has arrived, a count of 0 would be untrue.
 */
function stateButtons(byStanding, state, known) {
  const buttons = [...byStanding].map(([standing, { length }]) => {
    const pressed = slug(standing) === state;
    return h(
      `button.${length ? toneOf(standing) : "none"}`,
      {
        "aria-pressed": String(pressed),
        onclick: () => amend({ state: pressed ? undefined : slug(standing), page: undefined }),
      },
      h("span.signed", {}, sign(standing), standing),
      " ",
      h("b", {}, known ? count(length) : "–"),
    );
  });
  return h("div.states", { role: "group", "aria-label": "States" }, buttons);
}

/**
 * @param {URLSearchParams} query
 * @param {Set<string>} namespaces
 * @param {string | undefined} badTerm
 */
function filterFields(query, namespaces, badTerm) {
  /**
   * @param {string} name
   * @param {string} label
   */
  const bound = (name, label) => ({
    "aria-label": label,
    value: query.get(name) ?? "",
    spellcheck: "false",
    autocapitalize: "none",
    oninput: (/** @type {{target: {value: string}}} */ { target }) =>
      amend({ [name]: target.value, page: undefined }),
  });
  const offered = [...new Set([...namespaces, query.get("namespace") ?? ""])].filter(Boolean);
  const group = query.get("group");
  return h(
    "div.filters",
    { role: "search" },
    h(
      "span.search",
      {},
      h("input", {
        ...bound("q", "Search"),
        type: "search",
        placeholder: "Search names, labels and messages",
        "aria-keyshortcuts": "/",
      }),
      h("kbd", { "aria-hidden": "true" }, "/"),
    ),
    h(
      "select",
      bound("namespace", "Namespace"),
      h("option", { value: "" }, "All namespaces"),
      offered.map((name) => h("option", { key: name }, name)),
    ),
    h("input", {
      ...bound("labels", "Labels"),
      placeholder: "Labels: env=prod",
      "aria-invalid": String(Boolean(badTerm)),
    }),
    group ? h("span.chip", {}, `group ${group}`) : undefined,
    FILTERS.some((name) => query.get(name)) && h("a", { href: fleetLink() }, "Clear filters"),
    badTerm &&
      h(
        "p.problem",
        { role: "alert" },
        `“${badTerm}” is left out: write key, !key, key=value, key!=value or key in (a, b).`,
      ),
  );
}
