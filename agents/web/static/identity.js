// Finds out whose page this is: the token's listener, the one in the address, or whoever they say they are.

import { byId, call, element, fill } from "./page.js";
import { randomId } from "./radio.js";
import { askForToken, hasToken } from "./sign-in.js";

export const VISITORS = "visitor-";
export const pageOf = (listener) => `listen?${new URLSearchParams({ listener })}`;

// Returns nothing while the page asks who is listening: the answer loads it anew.
export async function identify() {
  const own = hasToken() && (await call("validate-token", undefined, "1")).user_name;
  if (own) return offerExit(own, "Sign out", () => sessionStorage.clear());
  let recent;
  try {
    recent = (await call("overview")).listeners;
  } catch (error) {
    if (error.status !== 401) throw error;
    return askForToken("That token is not known here. Check it, and try again.").then(identify);
  }
  byId("to-dashboard").hidden = false;
  const named = new URLSearchParams(location.search).get("listener");
  if (named) localStorage.setItem("listening", named);
  const listener = localStorage.getItem("listening");
  if (listener) return offerExit(listener, "Switch listener", () => localStorage.removeItem("listening"));
  askWho(recent.filter((name) => !name.startsWith(VISITORS)));
}

function offerExit(listener, label, forget) {
  history.replaceState(null, "", pageOf(listener));
  [byId("leave").hidden, byId("leave").textContent] = [false, label];
  byId("leave").onclick = () => {
    forget();
    location.assign("listen");
  };
  return listener;
}

function askWho(recent) {
  if (!localStorage.getItem("listener")) localStorage.setItem("listener", VISITORS + randomId());
  byId("join").href = pageOf(localStorage.getItem("listener"));
  fill("recent", recent.slice(0, 8).map((name) => Object.assign(element("a", "", name), { href: pageOf(name) })));
  byId("choose").hidden = false;
  byId("name").focus();
  byId("choose").onsubmit = (event) => {
    event.preventDefault();
    location.assign(pageOf(byId("name").value));
  };
}
