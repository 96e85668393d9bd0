import { logIn, messageOf } from "./api/calls.js";
import { draw, h } from "./dom/draw.js";
import { prose } from "./parts/layout.js";

/** @param {string} problem Why the last try failed; empty if there was none. */
export function showLogin(problem) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    const token = String(new FormData(event.currentTarget).get("token")).trim();
    try {
      await logIn({ token });
      location.reload();
    } catch (error) {
      showLogin(messageOf(error));
    }
  }

  document.title = "Log in · Windlass";
  draw(
    document.body,
    h(
      "main.login",
      {},
      h(
        "form.card",
        { onsubmit },
        h("h1.brand", {}, h("img", { src: "/assets/icon.svg", alt: "" }), "Windlass"),
        h(
          "p.faint",
          {},
          "Open the one-time link that ",
          h("code", {}, "windlass ui"),
          " or ",
          h("code", {}, "windlass dev"),
          " printed, or paste a token.",
        ),
        h(
          "label.field",
          {},
          "Token",
          h("input", { name: "token", type: "password", required: true, autocomplete: "off" }),
        ),
        problem && h("p.problem", { role: "alert" }, prose(problem)),
        h("button.primary", {}, "Log in"),
      ),
    ),
  );
  document.querySelector("input")?.focus();
}
