// Pages describe their elements with `h`, and `draw` changes only what differs. So focus, selected
// text and scroll positions survive live updates, and a string can only ever become text.

/**
 * Attributes, and besides: `key` tells an element from its siblings, `on…` are event handlers,
 * `style` is a table of CSS properties, and `value` is a control's value.
 * @typedef {Record<string, unknown>} Props
 */

/** @typedef {{tag: string, props: Props, children: Content[]}} Shape */

/**
 * An element is placed as it is; whoever made it draws its inside.
 * @typedef {Shape | Element | string | false | undefined} Content
 */

const SVG_TAGS = ["svg", "path"];

/** @type {WeakMap<Element, Props>} */
const drawnProps = new WeakMap();
/** @type {WeakMap<Element, Map<unknown, Element | Text>>} */
const drawnChildren = new WeakMap();

/**
 * @param {string} name A tag and its classes, such as `p.note.faint`.
 * @param {Props} [props]
 * @param {...(Content | Content[])} children
 * @returns {Shape}
 */
export function h(name, props = {}, ...children) {
  const [tag = "", ...classes] = name.split(".");
  const all = classes.length ? { ...props, class: classes.join(" ") } : props;
  return { tag, props: all, children: children.flat() };
}

/**
 * An element for a part that keeps state of its own.
 * @param {string} name
 * @param {Props} [props]
 * @param {...(Content | Content[])} children
 */
export function element(name, props, ...children) {
  const shape = h(name, props, ...children);
  const made = document.createElement(shape.tag);
  update(made, shape);
  return made;
}

/**
 * Makes `parent` hold `children`. If what had the focus goes, the focus stays near.
 * @param {Element} parent
 * @param {...(Content | Content[])} children
 */
export function draw(parent, ...children) {
  const focused = document.activeElement;
  const refuge = focused?.parentElement?.closest("[tabindex]");
  place(parent, children.flat());
  if (document.activeElement === focused) return;
  const next = [focused, refuge, document.querySelector("main")].find((it) => it?.isConnected);
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {Content[]} children
 */
function place(parent, children) {
  const before = drawnChildren.get(parent);
  /** @type {Map<unknown, Element | Text>} */
  const after = new Map();
  children.forEach((child, position) => {
    if (!child) return;
    if (child instanceof Element) {
      after.set(child, child);
    } else if (typeof child === "string") {
      const text = before?.get(position) ?? new Text();
      if (text.nodeValue !== child) text.nodeValue = child;
      after.set(position, text);
    } else {
      const key = `${child.tag} ${child.props.key ?? `at ${position}`}`;
      const known = before?.get(key);
      const node = known instanceof Element ? known : create(child.tag);
      update(node, child);
      after.set(key, node);
    }
  });
  before?.forEach((node, key) => {
    if (!after.has(key) && node.parentNode === parent) node.remove();
  });
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawnChildren.set(parent, after);
}

/** @param {string} tag */
function create(tag) {
  return SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
}

/**
 * @param {Element} node
 * @param {Shape} shape
 */
function update(node, { props, children }) {
  // Children first: a `select` takes only a value that one of its options has.
  place(node, children);
  const before = drawnProps.get(node) ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) {
      Reflect.set(node, name, value);
    } else if (name === "value") {
      if (Reflect.get(node, name) !== value) Reflect.set(node, name, value ?? "");
    } else if (name === "style") {
      if (node instanceof HTMLElement) restyle(node, value ?? {});
    } else if (value === undefined || value === false) {
      node.removeAttribute(name);
    } else {
      node.setAttribute(name, value === true ? "" : String(value));
    }
  }
  drawnProps.set(node, props);
}

/**
 * @param {HTMLElement} node
 * @param {object} properties
 */
function restyle(node, properties) {
  node.style.cssText = "";
  for (const [name, value] of Object.entries(properties)) {
    if (value !== undefined) node.style.setProperty(name, String(value));
  }
}
