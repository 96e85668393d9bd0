// Finds out who is there, and shows the dashboard or asks for a token.

import { isLoggedOut, logIn, messageOf, sessionKey, whoAmI } from "./api/calls.js";
import { showLogin } from "./login.js";
import { showShell } from "./shell.js";

const CODE = "#code=";

async function start() {
  let problem = "";
  if (location.hash.startsWith(CODE)) {
    const code = location.hash.slice(CODE.length);
    history.replaceState(null, "", "#/");
    await logIn({ code }).catch((error) => (problem = messageOf(error)));
  }
  // A link that was used already does no harm while the session that it opened lasts.
  if (sessionKey()) {
    try {
      return showShell(await whoAmI());
    } catch (error) {
      problem ||= isLoggedOut(error) ? "Your session has ended." : messageOf(error);
    }
  }
  showLogin(problem);
}

// A one-time link that is pasted over the open page differs only in its fragment.
addEventListener("hashchange", () => {
  if (location.hash.startsWith(CODE)) location.reload();
});

await start();
