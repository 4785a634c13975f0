// One listener's session and next tracks, and the player with which a visitor becomes a listener.

import { timeline } from "./charts.js";
import { byId, call, element, percent, share, sleep } from "./page.js";

const YOU = "you";
const AUTOPLAY_MS = 600;
const QUIET_MS = 15000; // unless the visitor chose them, a listener who is silent this long gives way to another

let listener = new URLSearchParams(location.search).get("listener");
let chosen = Boolean(listener);
let movedAt = 0;
let shown = null; // the session on the page
let turn = 0; // rises with each request, so that a slow answer cannot replace a newer one
let busy = false;
let away = false; // or a mark of this absence, so that an earlier one's autoplay ends

function describe(session, id) {
  const track = session.tracks[id];
  return [track?.title ?? id, track?.artist ?? ""];
}

function trackLabel(session, id) {
  const [title, artist] = describe(session, id);
  return [element("b", "", title), element("span", "quiet", artist)];
}

function stepRow(session, step) {
  const attention = `attention ${share(step.attention)}`;
  const weighed = [element("span", "wide", `${attention} · `), `weight ${share(step.weight)}`];
  return element(
    "li", "",
    element("span", `pill ${step.type}`, step.type),
    element("p", "track", ...trackLabel(session, step.track)),
    element("span", "quiet", ...(step.type === "play" ? weighed : [attention])),
  );
}

function pickRow(session, pick, index) {
  const row = element(
    "li", "",
    element("span", "rank quiet", index + 1),
    element("p", "track", ...trackLabel(session, pick.track)),
    element("span", index ? "pill" : "pill attention", pick.reason.replaceAll("-", " ")),
    element("span", "score quiet", pick.score.toFixed(3)),
  );
  row.dataset.track = pick.track;
  return row;
}

function render() {
  const playing = listener === YOU;
  const session = shown ?? { steps: [], picks: [], tracks: {} };
  byId("session-title").textContent = playing ? "Your session" : listener ? `Session of ${listener}` : "Session";
  timeline(byId("timeline"), session.steps, (id) => describe(session, id).filter(Boolean).join(", "));
  byId("steps").replaceChildren(...session.steps.slice(playing ? -3 : -4).map((step) => stepRow(session, step)));
  const picks = session.picks.map((pick, index) => pickRow(session, pick, index));
  byId("picks").replaceChildren(...(picks.length ? picks : [element("li", "empty", "No tracks to offer yet")]));
  byId("attention").textContent = shown ? `${shown.policy} · attention ${percent(shown.attention)}` : "";

  byId("join").hidden = playing;
  byId("player").hidden = !playing;
  byId("playing").replaceChildren(...(picks.length ? trackLabel(session, session.picks[0].track) : []));
  byId("play").disabled = byId("skip").disabled = Boolean(away) || !picks.length;
  byId("away").disabled = !picks.length;
  byId("away").textContent = away ? "Come back" : "Walk away";
  byId("away").setAttribute("aria-pressed", Boolean(away));
}

async function load(after) {
  const mine = ++turn;
  const session = await call(`listeners/${encodeURIComponent(listener)}/session${after ? `?after=${after}` : ""}`);
  if (mine !== turn) return;
  // The track that is playing must not change under the visitor's hand when a new model arrives.
  if (listener === YOU && !after && shown?.picks.length) {
    const { recommendation, picks, tracks } = shown;
    Object.assign(session, { recommendation, picks, tracks: { ...tracks, ...session.tracks } });
  }
  if (session.recommendation !== shown?.recommendation) movedAt = Date.now();
  shown = session;
}

async function attempt(work) {
  try {
    await work();
    byId("trouble").textContent = "";
  } catch (error) {
    byId("trouble").textContent = error.message;
    away = false;
  }
  render();
}

async function send(type) {
  if (busy) return;
  busy = true;
  const id = `page-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
  await attempt(async () => {
    const [{ track }, at] = [shown.picks[0], new Date().toISOString()];
    await call("events", { id, listener: YOU, track, type, at, recommendation: shown.recommendation });
    await load(id);
  });
  busy = false;
}

function follow(name) {
  [listener, chosen, shown, away] = [name, true, null, false];
  history.replaceState(null, "", `?${new URLSearchParams({ listener })}`);
  return attempt(load);
}

export async function refreshSession(recent) {
  if (document.activeElement !== byId("listener")) {
    byId("listeners").replaceChildren(...recent.map((name) => new Option("", name)));
  }
  if (!chosen && Date.now() - movedAt > QUIET_MS) listener = recent.find((name) => name !== YOU) ?? listener;
  if (!listener) render();
  else if (!busy) await attempt(load);
}

function followTyped(event) {
  event.preventDefault();
  const name = byId("listener").value;
  byId("listener").value = "";
  if (name) follow(name);
}

byId("follow").onsubmit = byId("listener").onchange = followTyped;
byId("join").onclick = () => follow(YOU);
byId("play").onclick = () => send("play");
byId("skip").onclick = () => send("skip");
byId("away").onclick = async () => {
  const absence = (away = !away && Symbol());
  render();
  while (absence && away === absence) {
    await send("play");
    await sleep(AUTOPLAY_MS);
  }
};
