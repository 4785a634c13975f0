// The player, with which a visitor becomes a listener. Its events are real, and the model learns from them.

import { byId, call, fill, listenerPath, sleep, trackLabel, trackName, write } from "./page.js";

const AUTOPLAY_MS = 600;

const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

export const visitor = localStorage.getItem("listener") ?? `visitor-${randomId()}`;
localStorage.setItem("listener", visitor);

let list = null; // the answer to the last action; a new model must not change the tracks under the visitor's hand
let playing = null; // { pick, recommendation, since, liked }
let pending = null; // the action that the worker has not confirmed yet
let busy = false;
let away = false; // or a mark of this absence, so that an earlier one's autoplay ends
let onAnswer = () => {};

// The track that is playing, and then those that would follow it.
export function queue() {
  if (!playing) return null;
  const others = list.picks.filter((pick) => pick.track !== playing.pick.track);
  return { picks: [playing.pick, ...others].slice(0, Math.max(list.picks.length, 1)), tracks: list.tracks };
}

// Not `disabled`, which would take the keyboard's focus from a button at each press.
function render() {
  fill("playing", playing ? [trackLabel(list.tracks, playing.pick.track)] : []);
  for (const id of ["play", "skip", "like", "dislike"]) byId(id).ariaDisabled = Boolean(!playing || pending || away);
  byId("like").ariaPressed = Boolean(playing?.liked);
  byId("away").ariaDisabled = !away && Boolean(!playing || pending);
  write({ away: away ? "Come back" : "Walk away" });
}

// Sends the pending action's events, and asks what follows them. Their ids make it safe to send them again.
async function settle() {
  const { name, events, failure, then } = pending;
  const after = events.length ? `?after=${events.at(-1).id}` : "";
  let unsent = null;
  busy = true;
  try {
    if (events.length) await call("events", events).catch((error) => (unsent = error));
    if (unsent && !failure) throw unsent; // the next attempt asks even so: only the reply may have been lost
    const answer = await call(`${listenerPath(visitor)}/session${after}`);
    list = { ...answer, tracks: { ...(playing && { [playing.pick.track]: list.tracks[playing.pick.track] }), ...answer.tracks } };
    pending = null;
    then();
    write({ trouble: failure ? `${name} failed at first (${failure.message}), but has now gone through.` : "" });
    onAnswer(answer);
  } catch (error) {
    const cause = unsent ?? error;
    pending = cause.status === 400 ? null : { ...pending, failure: cause };
    write({ trouble: `${name} failed: ${cause.message}.${pending ? " Trying again." : ""}` });
    away = false;
  }
  busy = false;
  render();
}

async function act(name, events, then = playFirst) {
  if (pending) return;
  pending = { name, events, then };
  render();
  await settle();
}

function playFirst() {
  playing = list.picks.length ? { pick: list.picks[0], recommendation: list.recommendation, since: Date.now() } : null;
}

function event(type) {
  const { pick: { track }, recommendation, since } = playing;
  const length = list.tracks[track]?.duration_ms;
  const played = { play: length, skip: Math.min(Date.now() - since, length ?? 2 ** 31 - 1) }[type];
  const at = new Date().toISOString();
  return { id: `page-${randomId()}`, listener: visitor, track, type, at, recommendation, played_ms: played, duration_ms: length };
}

function report(verb, types, then) {
  return act(`${verb} “${trackName(list.tracks, playing.pick.track)[0]}”`, types.map(event), then);
}

export function openPlayer(callback) {
  [onAnswer, byId("player").hidden] = [callback, false];
  if (!playing) act("Starting the player", []);
  render();
}

export function closePlayer() {
  [away, byId("player").hidden] = [false, true];
}

// Called once a second. `tracksExist` restarts a player that opened on an empty catalogue.
export function retry(tracksExist) {
  if (pending && !busy) settle();
  else if (!list?.picks.length && !playing && tracksExist) act("Starting the player", []);
}

async function toggleAway() {
  const absence = (away = !away && Symbol());
  render();
  while (absence && away === absence && playing) {
    await report("Playing", ["play"]);
    await sleep(AUTOPLAY_MS);
  }
}

const ACTIONS = {
  play: () => report("Playing", ["play"]),
  skip: () => report("Skipping", ["skip"]),
  like: () => playing.liked || report("Liking", ["like"], () => (playing.liked = true)),
  dislike: () => report("Disliking", ["dislike", "skip"]),
  away: toggleAway,
};
for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => byId(id).ariaDisabled === "true" || action();
