// Terminal output as elements.

import { h } from "../dom/draw.js";
import { parseLine } from "./ansi.js";

/** @import { Pen, Piece } from "./ansi.js" */

/** A line of more pieces loses its colours, so that the number of elements stays bounded. */
const MOST_PIECES = 200;

/** @param {Piece[]} pieces */
export function painted(pieces) {
  if (pieces.length > MOST_PIECES) return [pieces.map(({ text }) => text).join("")];
  return pieces.map(({ text, pen }) => {
    const classes = Object.entries(pen).flatMap(([name, value]) => (value ? name : []));
    const style = { "--ink": pen.ink || undefined, "--paper": pen.paper || undefined };
    return classes.length ? h(`span.${classes.join(".")}`, { style }, text) : text;
  });
}

/**
 * A few lines of a log.
 * @param {string[]} lines
 */
export function excerpt(lines) {
  /** @type {Pen} */
  let pen = {};
  const rows = lines.map((line) => {
    const parsed = parseLine(line, pen);
    pen = parsed.pen;
    return h("div", {}, painted(parsed.pieces));
  });
  return h("div.terminal.excerpt", {}, rows);
}
