// A run's tasks as the rows of a tree. The shape of a run never changes, so it is worked out once.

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
 * @param {Row} row
 * @param {Set<Row>} folded
 * @returns {boolean}
 */
export function isHidden({ parent }, folded) {
  return parent !== undefined && (folded.has(parent) || isHidden(parent, folded));
}
