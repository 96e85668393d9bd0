import { draw, element, h } from "../dom/draw.js";
import { prose } from "./layout.js";

export const announcements = element("div.announcements", { "aria-live": "polite" });

let timer = 0;

/**
 * Shows for a moment what the scheduler answered.
 * @param {string} message
 */
export function announce(message) {
  draw(announcements, h("p", {}, prose(message)));
  clearTimeout(timer);
  timer = setTimeout(() => draw(announcements), 6000);
}
