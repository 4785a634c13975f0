// Any one listener, as the operator follows them: their latest session and their next tracks.

import { pageOf, VISITORS } from "./identity.js";
import { byId, call, fill, listenerPath, moment, sentence, write } from "./page.js";
import { showPicks, showSteps } from "./steps.js";

const QUIET_MS = 15000; // unless the operator chose them, a listener who is silent this long gives way to another

let listener = null;
let chosen = false;
let session = null;
let loadedAt = 0;
let movedAt = 0;
let turn = 0; // rises with each request, so that a slow answer cannot replace a newer one
let loading = false;

function heading() {
  if (!listener) return ["Session", "No listener has been heard from lately. Type an id."];
  if (session?.known !== false) return [`Session of ${listener}`, ""];
  return ["Unknown listener", `No play or skip by “${listener}” is known. Ids are exact, letter case included.`];
}

function render() {
  const [[title, note], attention] = [heading(), showSteps(session)];
  write({
    "session-title": title,
    "session-note": note,
    attention: !session ? "" : session.known ? `${session.policy} · ${attention}` : "for a new listener",
  });
  [byId("their-page").hidden, byId("their-page").href] = [!session?.known, pageOf(listener)];
  showPicks(session?.picks ?? [], session?.tracks);
}

function showFailure(error) {
  const age = session ? ` What is shown of them is from ${moment(loadedAt)}.` : "";
  write({ "session-trouble": error ? sentence(`cannot look up this listener: ${error.message}`) + age : "" });
  byId("board").classList.toggle("stale-listener", Boolean(error && session));
}

async function load() {
  const mine = ++turn;
  loading = true;
  try {
    const latest = await call(`${listenerPath(listener)}/session`);
    if (mine !== turn) return;
    if (latest.recommendation !== session?.recommendation) movedAt = Date.now();
    [session, loadedAt] = [latest, Date.now()];
    showFailure(null);
  } catch (error) {
    if (mine === turn) showFailure(error);
  } finally {
    loading &&= mine !== turn;
  }
  render();
}

function follow(name) {
  chosen = true;
  history.replaceState(null, "", `?${new URLSearchParams({ listener: name })}`);
  [listener, session] = [name, null];
  render();
  load();
}

export function refreshSession(recent) {
  if (document.activeElement !== byId("listener")) fill("listeners", recent.map((name) => new Option("", name)));
  const named = new URLSearchParams(location.search).get("listener");
  if (named && !chosen) return follow(named);
  const other = recent.find((name) => !name.startsWith(VISITORS)); // a guest's few clicks would hide a history
  if (!chosen && other && other !== listener && Date.now() - movedAt > QUIET_MS) {
    [listener, session, movedAt] = [other, null, Date.now()];
  }
  if (!listener) render();
  else if (!loading) load();
}

function followTyped(event) {
  event.preventDefault();
  const name = byId("listener").value;
  byId("listener").value = "";
  if (name) follow(name);
}

byId("follow").onsubmit = byId("listener").onchange = followTyped;
// A listener who is being read must not give way to another.
byId("steps").onfocus = byId("steps").onscroll = byId("their-page").onfocus = () => (chosen ||= Boolean(session));
