// A run's tasks as the rows of a tree. The shape of a run never changes, so it is worked out once.

import { word } from "../parts/states.js";
import { holders } from "./task.js";

/** @import { Task } from "../api/types.js" */

/**
 * A task, or a plan, section, phase or step with the tasks `first` to `last`.
 * @typedef {object} Row
 * @property {string} id
 * @property {number} depth
 * @property {number} first
 * @property {number} last
 * @property {Row} [parent]
 * @property {{level: string, name: string}} [group]
 */

/**
 * @param {Task[]} tasks
 * @returns {Row[]}
 */
export function outline(tasks) {
  const onePlan = new Set(tasks.flatMap(({ plan }) => plan ?? [])).size < 2;
  /** @type {Row[]} */
  const rows = [];
  /** @type {Row[]} */
  const open = [];
  tasks.forEach((task, index) => {
    const groups = holders(task).filter(({ level }) => !(onePlan && level === "plan"));
    const span = { first: index, last: index };
    groups.forEach((group, depth) => {
      const known = open[depth];
      if (known?.group?.name === group.name && known.group.level === group.level) {
        known.last = index;
        return;
      }
      const row = { id: `group-${rows.length}`, depth, ...span, parent: open[depth - 1], group };
      open.splice(depth, open.length, row);
      rows.push(row);
    });
    open.length = groups.length;
    rows.push({ id: `task-${index}`, depth: open.length, ...span, parent: open.at(-1) });
  });
  return rows;
}

/**
 * The rows to show: those outside folded groups, and of them only what a search leads to.
 * @param {Row[]} rows
 * @param {Task[]} tasks
 * @param {Set<Row>} folded
 * @param {string} search Part of a task's name, or of its state.
 */
export function visibleRows(rows, tasks, folded, search) {
  /** @type {(row: Row) => boolean} */
  const isHidden = ({ parent }) => parent !== undefined && (folded.has(parent) || isHidden(parent));
  const unfolded = rows.filter((row) => !isHidden(row));
  const wanted = search.trim().toLowerCase();
  if (!wanted) return unfolded;
  const found = tasks.map(({ name, state }) =>
    `${name} ${word(state)}`.toLowerCase().includes(wanted),
  );
  return unfolded.filter(({ first, last }) => found.slice(first, last + 1).includes(true));
}
