// The cells of the plan's rows, and the time axis over them.

import { h } from "../dom/draw.js";
import { icon } from "../parts/icons.js";
import { count, prose } from "../parts/layout.js";
import { sign, toneOf, word } from "../parts/states.js";
import { duration, elapsed } from "../parts/time.js";
import { hasEnded, labelOf, remark, tryNumber, urgency } from "./task.js";

/** @import { Task } from "../api/types.js" */
/** @import { Content } from "../dom/draw.js" */

/** @typedef {{start: number, end: number}} Scale The times at the ends of the axis. */
/** @typedef {{label: string, cells: Content[]}} Cells */

const SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30];
const MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440];
const TICKS = [...SECONDS.map((it) => it * 1000), ...MINUTES.map((it) => it * 60_000)];
const DAY = 86_400_000;

/**
 * The axis, and the share of its width that lies between two ticks.
 * @param {Scale} scale
 */
export function axis({ start, end }) {
  const length = end - start;
  const step = TICKS.find((it) => length / it <= 6) ?? Math.ceil(length / 6 / DAY) * DAY;
  const ticks = Array.from({ length: Math.floor((0.93 * length) / step) + 1 }, (_, n) =>
    h("span", { style: { left: percent((n * step) / length) } }, n ? duration(n * step) : "0"),
  );
  const cells = [h("span", {}, "Task"), h("span.state", {}, "State"), h("span.lane", {}, ticks)];
  return {
    heading: h("div.axis", { "aria-hidden": "true" }, cells, h("span.took", {}, "Took")),
    tick: percent(step / length),
  };
}

/**
 * @param {Task} task
 * @param {Scale} scale
 * @returns {Cells}
 */
export function taskCells(task, scale) {
  const state = word(task.state);
  const attempts = task.keptFrom ? [] : (task.attempts ?? []);
  const tries = task.keptFrom ? 0 : tryNumber(task);
  const bars = attempts.map(({ number, outcome = state === "Lost" ? state : "Running", ...span }) =>
    h(`span.bar.${toneOf(outcome)}`, {
      style: extent(span, scale),
      title: `Attempt ${number}: ${outcome}, ${elapsed(span)}`,
    }),
  );
  const lane = bars.length
    ? [h("span.thread", { style: extent(task, scale) }), ...bars]
    : [h("span.said", {}, prose(remark(task)))];
  return {
    label: [labelOf(task), state, tries > 1 && `${tries} attempts`].filter(Boolean).join(", "),
    cells: [
      h("span.name", {}, sign(state), h("span", {}, labelOf(task)), h("small", {}, task.kind)),
      h(`span.state.${toneOf(state)}`, {}, state, tries > 1 && h("small", {}, ` ×${tries}`)),
      h("span.lane", {}, lane),
      h("span.took", {}, task.keptFrom ? "" : elapsed(task)),
    ],
  };
}

/**
 * @param {{level: string, name: string}} group
 * @param {Task[]} tasks
 * @param {Scale} scale
 * @returns {Cells}
 */
export function groupCells({ level, name }, tasks, scale) {
  const state = word(tasks.reduce((a, b) => (urgency(b) < urgency(a) ? b : a)).state);
  const ended = tasks.filter(hasEnded).length;
  const progress = `${count(ended)} of ${count(tasks.length)}`;
  const span = spanOf(tasks, ended === tasks.length);
  return {
    label: `${level} ${name}, ${state}, ${progress} ended`,
    cells: [
      h("span.name", {}, icon("chevron"), h("span", {}, name), h("small", {}, level)),
      h("span.state.signed", {}, sign(state), progress),
      h("span.lane", {}, span.startTime && h("span.bracket", { style: extent(span, scale) })),
      h("span.took", {}, elapsed(span)),
    ],
  };
}

/**
 * From the first start to the last end. Timestamps in UTC are compared as text, which is wrong by
 * less than a second at worst.
 * @param {Task[]} tasks
 * @param {boolean} over
 */
function spanOf(tasks, over) {
  let startTime = "";
  let endTime = "";
  for (const task of tasks) {
    if (task.keptFrom || !task.startTime) continue;
    if (!startTime || task.startTime < startTime) startTime = task.startTime;
    if (task.endTime && task.endTime > endTime) endTime = task.endTime;
  }
  return { startTime, endTime: over ? endTime : "" };
}

/**
 * @param {{startTime?: string, endTime?: string}} span
 * @param {Scale} scale
 */
function extent({ startTime, endTime }, { start, end }) {
  /** @param {string | undefined} time */
  const share = (time) =>
    time ? Math.min(1, Math.max(0, (Date.parse(time) - start) / (end - start))) : 1;
  return { left: percent(share(startTime)), width: percent(share(endTime) - share(startTime)) };
}

/** @param {number} share */
function percent(share) {
  return `${(100 * share).toFixed(2)}%`;
}
