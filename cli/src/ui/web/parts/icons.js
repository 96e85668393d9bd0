import { h } from "../dom/draw.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

/** Strokes on a grid of 16 by 16. Each state has a shape of its own, as well as a colour. */
const PATHS = {
  tick: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  cross: `${RING}M5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2`,
  clock: `${RING}M8 4.8V8l2.1 1.4`,
  pause: `${RING}M6.5 5.9v4.2m3-4.2v4.2`,
  barred: `${RING}M3.7 12.3l8.6-8.6`,
  dash: `${RING}M5.5 8h5`,
  ring: RING,
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  again: "M13.6 9.5A5.8 5.8 0 1 1 12.9 4.9M13.4 1.8v3.4H10",
  alert: "M8 2l6.4 11.5H1.6zM8 6.5v3m0 2v.01",
  person: "M8 2.2a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 1 0 0-5.4M2.8 13.9c.5-5 9.9-5 10.4 0",
  unequal: "M3 6h10M3 10h10M10.5 2.5l-5 11",
  chevron: "M6 4l4 4l-4 4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const props = { viewBox: "0 0 16 16", "aria-hidden": "true" };
  return h(`svg.icon.${name}`, props, h("path", { d: PATHS[name] }));
}
