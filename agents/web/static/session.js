// One listener: their latest session, their next tracks and their top tracks.

import { timeline } from "./charts.js";
import {
  byId, call, clock, element, fill, listenerPath, minutes, moment, percent, sentence, share, trackLabel, trackName, write,
} from "./page.js";
import { closePlayer, openPlayer, queue, retry, visitor, VISITORS } from "./player.js";
import { showTopTracks } from "./top-tracks.js";

const QUIET_MS = 15000; // unless the visitor chose them, a listener who is silent this long gives way to another

let listener = null;
let chosen = false;
let session = null;
let summary = null;
let loadedAt = 0;
let movedAt = 0;
let turn = 0; // rises with each request, so that a slow answer cannot replace a newer one
let loading = false;

function stepRow(step) {
  const attention = `attention ${share(step.attention)}`;
  const weighed = [element("span", "wide", `${attention} · `), `weight ${share(step.weight)}`];
  return element(
    "li", "",
    element("time", "quiet wide", clock(step.at)),
    element("span", `pill ${step.type}`, step.type),
    trackLabel(session.tracks, step.track),
    element("span", "figure quiet", ...(step.type === "play" ? weighed : [attention])),
  );
}

function pickRow(tracks, pick, index) {
  const row = element(
    "li", "",
    element("span", "rank quiet", index + 1),
    trackLabel(tracks, pick.track),
    element("span", index ? "pill" : "pill attention", pick.reason.replaceAll("-", " ")),
    element("span", "score quiet", pick.score?.toFixed(3) ?? ""),
  );
  row.dataset.track = pick.track;
  return row;
}

function heading() {
  if (!listener) return ["Session", "No listener has been heard from lately. Type an id, or be one yourself."];
  if (listener === visitor) return ["Your session", session?.known === false ? "You have played nothing yet." : ""];
  if (session?.known !== false) return [`Session of ${listener}`, ""];
  return ["Unknown listener", `No play or skip by “${listener}” is known. Ids are exact, letter case included.`];
}

function render() {
  const [title, note] = heading();
  const steps = session?.steps ?? [];
  write({
    "session-title": title,
    "session-date": steps.length ? minutes(steps[0].at, steps.at(-1).at) : "",
    "session-note": note,
    attention: !session ? "" : session.known ? `${session.policy} · attention now ${percent(session.attention)}` : "for a new listener",
  });
  byId("join").hidden = listener === visitor;
  byId("session-detail").hidden = !steps.length;
  timeline(byId("timeline"), steps, (id) => trackName(session.tracks, id).filter(Boolean).join(", "));
  fill("steps", steps.toReversed().map(stepRow));

  const { picks = [], tracks, radio } = (listener === visitor ? queue() : session) ?? {};
  write({ "picks-title": radio ? `Radio from ${radio}` : "Next tracks" });
  const rows = picks.map((pick, index) => pickRow(tracks, pick, index));
  fill("picks", rows.length ? rows : [element("li", "empty", "No tracks to offer yet")]);
  showTopTracks(summary);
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
    const answers = await Promise.all(["session", "summary"].map((part) => call(`${listenerPath(listener)}/${part}`)));
    if (mine !== turn) return;
    if (answers[0].recommendation !== session?.recommendation) movedAt = Date.now();
    [session, summary, loadedAt] = [...answers, Date.now()];
    showFailure(null);
  } catch (error) {
    if (mine === turn) showFailure(error);
  } finally {
    loading &&= mine !== turn;
  }
  render();
}

function switchTo(name) {
  [listener, session, summary] = [name, null, null];
  if (name !== visitor) return closePlayer();
  openPlayer((latest) => {
    if (listener !== visitor) return;
    [session, loading, turn] = [latest, false, turn + 1];
    render();
  });
}

function follow(name) {
  chosen = true;
  history.replaceState(null, "", `?${new URLSearchParams({ listener: name })}`);
  switchTo(name);
  render();
  load();
}

export function refreshSession(recent) {
  if (document.activeElement !== byId("listener")) fill("listeners", recent.map((name) => new Option("", name)));
  const named = new URLSearchParams(location.search).get("listener");
  if (named && !chosen) return follow(named);
  const other = recent.find((name) => !name.startsWith(VISITORS)); // another visitor's few clicks would hide a history
  if (!chosen && other && other !== listener && Date.now() - movedAt > QUIET_MS) {
    movedAt = Date.now();
    switchTo(other);
  }
  if (listener === visitor) retry(session?.picks.length > 0);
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
byId("join").onclick = () => {
  follow(visitor);
  byId("play").focus();
};
// A listener who is being read must not give way to another.
byId("steps").onfocus = byId("steps").onscroll = () => (chosen ||= Boolean(session));
