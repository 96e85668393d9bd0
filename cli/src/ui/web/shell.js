// The frame around every view, and the choice of the view.

import { logOut, session } from "./api/calls.js";
import { liveness, worstHealth } from "./api/liveness.js";
import { batched } from "./dom/batch.js";
import { draw, element, h } from "./dom/draw.js";
import { FleetView } from "./fleet/view.js";
import { announcements } from "./parts/announce.js";
import { icon } from "./parts/icons.js";
import { word } from "./parts/states.js";
import { ResourceView } from "./resource/view.js";
import { currentRoute, fleetLink } from "./route.js";
import { RunnersView } from "./runners.js";

/** @import { Identity } from "./api/types.js" */
/** @import { View } from "./route.js" */

const CONNECTION = {
  live: { label: "Live", tone: "good" },
  connecting: { label: "Connecting", tone: "idle" },
  broken: { label: "Not live", tone: "bad" },
};

/** @param {Identity} identity */
export function showShell(identity) {
  const main = element("main", { tabindex: -1 });
  /** @type {FleetView | undefined} It is kept, so that coming back to it loads nothing. */
  let fleet;
  /** @type {{path: string, view: View} | undefined} */
  let shown;

  /**
   * @param {string[]} path
   * @returns {View}
   */
  function open([section, namespace, name]) {
    if (section === "runners") return new RunnersView();
    if (section === "resources" && namespace && name) {
      return new ResourceView({ namespace, name }, identity);
    }
    fleet ??= new FleetView();
    return fleet;
  }

  function navigate() {
    const { path } = currentRoute();
    if (shown?.path !== path.join("/")) {
      const moved = shown !== undefined;
      shown?.view.close();
      shown = { path: path.join("/"), view: open(path) };
      document.title = `${shown.view.title} · Windlass`;
      draw(main, shown.view.element);
      drawFrame(identity, main);
      scrollTo(0, 0);
      if (moved) main.focus({ preventScroll: true });
    }
    shown.view.render();
  }

  /** @param {KeyboardEvent} event */
  function searchOnSlash(event) {
    if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
    if (document.querySelector("input:focus, dialog[open]")) return;
    event.preventDefault();
    if (shown?.view !== fleet) location.hash = fleetLink();
    navigate();
    fleet?.focusSearch();
  }

  // Loading the page again is what leaves nothing of the session on it.
  session.addEventListener("ended", () => location.reload(), { once: true });
  liveness.addEventListener(
    "change",
    batched(300, () => drawFrame(identity, main)),
  );
  addEventListener("hashchange", navigate);
  addEventListener("keydown", searchOnSlash);
  // Ages and the bars of what runs move with the clock.
  setInterval(() => document.hidden || shown?.view.render(), 1000);
  navigate();
}

/**
 * @param {Identity} identity
 * @param {HTMLElement} main
 */
function drawFrame({ token }, main) {
  const { state, cause } = worstHealth();
  const { label, tone } = CONNECTION[state];
  const onRunners = currentRoute().path[0] === "runners";
  draw(
    document.body,
    h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
    h(
      "header.top",
      {},
      h("span.brand", {}, h("img", { src: "/assets/icon.svg", alt: "" }), h("b", {}, "Windlass")),
      h(
        "nav.tabs",
        { "aria-label": "Main" },
        h("a", { href: fleetLink(), "aria-current": !onRunners && "page" }, "Fleet"),
        h("a", { href: "#/runners", "aria-current": onRunners && "page" }, "Runners"),
      ),
      h(`span.connection.${tone}`, { role: "status", "aria-label": "Connection" }, label),
      h("span.who", {}, token.name, h("span.chip", {}, word(token.role).toLowerCase())),
      h("button.quiet", { onclick: () => logOut().then(() => location.reload()) }, "Log out"),
    ),
    state === "broken" &&
      h(
        "p.outage.wary",
        {},
        icon("alert"),
        h("span", {}, "Reconnecting. What you see may be out of date. ", h("small", {}, cause)),
      ),
    main,
    announcements,
  );
}
