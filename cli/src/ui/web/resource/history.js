import { h } from "../dom/draw.js";
import { subject } from "../fleet/standing.js";
import { prose, table } from "../parts/layout.js";
import { badge, word } from "../parts/states.js";
import { ago, elapsed } from "../parts/time.js";
import { resourceLink } from "../route.js";

/** @import { Run, Target } from "../api/types.js" */

const COLUMNS = ["Run", "State", "Who", "Why", "Started", "Took"];

/**
 * @param {Target} target
 * @param {Run[]} runs
 */
export function historyTable(target, runs) {
  const rows = runs.map((run) =>
    h(
      "tr",
      { key: run.number },
      h(
        "th",
        { scope: "row" },
        h("a", { href: resourceLink(target, { run: run.number }) }, `Run ${run.number}`),
        h("small", {}, `${subject(run)} · generation ${run.generation ?? 0}`),
      ),
      h("td.corner", {}, badge(word(run.state))),
      h("td", { "data-label": "By" }, run.requester ?? "the scheduler"),
      h(
        "td.broad",
        {},
        [run.cause, run.retryOf && `(repeats run ${run.retryOf})`].filter(Boolean).join(" "),
        run.reason && ": ",
        prose(run.reason),
        run.message && h("small", {}, prose(run.message)),
      ),
      h("td.faint", {}, ago(run.startTime)),
      h("td.faint", { "data-label": "Took" }, elapsed(run)),
    ),
  );
  return table("Runs", COLUMNS, rows);
}
