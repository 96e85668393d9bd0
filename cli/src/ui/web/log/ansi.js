// Terminal output as pieces of styled text. Colours and emphasis are kept; every other escape and
// control character is dropped.

/**
 * Colours are CSS values.
 * @typedef {object} Pen
 * @property {string} [ink]
 * @property {string} [paper]
 * @property {boolean} [bold]
 * @property {boolean} [dim]
 * @property {boolean} [italic]
 * @property {boolean} [underline]
 * @property {boolean} [inverse]
 * @property {boolean} [struck]
 */

/** @typedef {{text: string, pen: Pen}} Piece */

const ESC = String.fromCharCode(27);
const BEL = String.fromCharCode(7);

const CONTROL = new RegExp(
  [
    `${ESC}\\[(?<parameters>[0-?]*)[ -/]*(?<command>[@-~]?)`,
    `${ESC}[\\]PX^_][^${BEL}${ESC}]*${BEL}?`,
    `${ESC}[ -/]*[0-~]?`,
    // With the marks that would make text read in another order than it was written in.
    "(?![\\t\\n])[\\p{Cc}\\p{Bidi_Control}]",
  ].join("|"),
  "gu",
);

/** @type {Record<number, Pen>} */
const CHANGES = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  9: { struck: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  29: { struck: false },
  39: { ink: "" },
  49: { paper: "" },
};

/** @param {string} text */
export function plainText(text) {
  return text.replace(CONTROL, "");
}

/**
 * After a carriage return new text replaces the line so far, as a progress bar means it to.
 * @param {string} line
 * @param {Pen} start The pen as the line before left it.
 * @returns {{pieces: Piece[], pen: Pen}}
 */
export function parseLine(line, start) {
  /** @type {Piece[]} */
  let pieces = [];
  let pen = start;
  let returned = false;
  let position = 0;

  /** @param {string} text */
  function write(text) {
    if (!text) return;
    if (returned) pieces = [];
    returned = false;
    pieces.push({ text, pen });
  }

  for (const { 0: control, index, groups } of line.matchAll(CONTROL)) {
    write(line.slice(position, index));
    position = index + control.length;
    if (control === "\r") returned = true;
    if (groups?.command === "m") pen = restyled(pen, groups.parameters ?? "");
  }
  write(line.slice(position));
  return { pieces, pen };
}

/**
 * @param {Pen} before
 * @param {string} parameters Those of one SGR sequence.
 */
function restyled(before, parameters) {
  let pen = before;
  const queue = parameters.split(";");
  for (let next = queue.shift(); next !== undefined; next = queue.shift()) {
    const [code = 0, ...own] = next.split(":").map(Number);
    if (code === 0) {
      pen = {};
    } else if (code === 38 || code === 48 || code === 58) {
      const values = own.length ? own : queue.splice(0, queue[0] === "2" ? 4 : 2).map(Number);
      if (code !== 58) pen = { ...pen, [code === 38 ? "ink" : "paper"]: extended(values) };
    } else {
      pen = { ...pen, ...(CHANGES[code] ?? basic(code)) };
    }
  }
  return pen;
}

/**
 * @param {number} code
 * @returns {Pen}
 */
function basic(code) {
  const [decade, colour] = [Math.floor(code / 10), code % 10];
  if (colour > 7) return {};
  if (decade === 3 || decade === 9) return { ink: indexed(colour + (decade === 9 ? 8 : 0)) };
  if (decade === 4 || decade === 10) return { paper: indexed(colour + (decade === 10 ? 8 : 0)) };
  return {};
}

/** @param {number[]} values `5, INDEX`, or `2` and at the end red, green and blue. */
function extended([form, ...rest]) {
  if (!rest.every((value) => value >= 0 && value <= 255)) return "";
  if (form === 5 && rest[0] !== undefined) return indexed(rest[0]);
  return form === 2 && rest.length >= 3 ? `rgb(${rest.slice(-3).join(" ")})` : "";
}

/** @param {number} index One of the 256 colours of xterm. */
function indexed(index) {
  if (index < 16) return `var(--ansi-${index})`;
  const cube = index - 16;
  const steps = [Math.floor(cube / 36), Math.floor(cube / 6) % 6, cube % 6];
  const levels = steps.map((step) => (cube < 216 ? step && 55 + 40 * step : 8 + 10 * (cube - 216)));
  return `rgb(${levels.join(" ")})`;
}
