// The player, with which a visitor becomes a listener. Its events are real, and the model learns from them.

import { byId, call, fill, listenerPath, sleep, trackLabel, trackName, write } from "./page.js";
import { connectSearch } from "./search.js";

const AUTOPLAY_MS = 600;

const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

export const VISITORS = "visitor-";
export const visitor = localStorage.getItem("listener") ?? VISITORS + randomId();
localStorage.setItem("listener", visitor);

let list = null; // the answer to the last action; a new model must not change the tracks under the visitor's hand
let playing = null; // { pick, entry, recommendation, chosen, since, liked }
let radio = null; // { name, query }
let pending = null; // the action that the worker has not confirmed yet
let busy = false;
let away = false; // or a mark of this absence, so that an earlier one's autoplay ends
let onAnswer = () => {};

const tracks = () => ({ [playing.pick.track]: playing.entry, ...list.tracks });

// The track that is playing, and then those that would follow it.
export function queue() {
  if (!playing) return null;
  const others = list.picks.filter((pick) => pick.track !== playing.pick.track);
  const picks = [playing.pick, ...others].slice(0, Math.max(list.picks.length, 1));
  return { picks, tracks: tracks(), radio: radio?.name };
}

// Not `disabled`, which would take the keyboard's focus from a button at each press.
function render() {
  fill("playing", playing ? [trackLabel(tracks(), playing.pick.track)] : []);
  for (const id of ["play", "skip", "like", "dislike"]) byId(id).ariaDisabled = Boolean(!playing || pending || away);
  [byId("end-radio").hidden, byId("end-radio").ariaDisabled] = [!radio, Boolean(pending)];
  byId("like").ariaPressed = Boolean(playing?.liked);
  byId("away").ariaDisabled = !away && Boolean(!playing || pending);
  write({ away: away ? "Come back" : "Walk away" });
}

// Sends the pending action's events, and asks what follows them. Their ids make it safe to send them again.
async function settle() {
  const { name, events, station, then, failure } = pending;
  const after = events.length ? `?after=${events.at(-1).id}` : "";
  let unsent = null;
  busy = true;
  try {
    if (events.length) await call("events", events).catch((error) => (unsent = error));
    if (unsent && !failure) throw unsent; // the next attempt asks even so: only the reply may have been lost
    list = await call(`${listenerPath(visitor)}/session${after}`, station?.query ?? {});
    [pending, radio] = [null, station];
    then();
    write({ trouble: failure ? `${name} failed at first (${failure.message}), but has now gone through.` : "" });
    onAnswer(list);
  } catch (error) {
    const cause = unsent ?? error;
    pending = cause.status === 400 ? null : { ...pending, failure: cause };
    write({ trouble: `${name} failed: ${cause.message}.${pending ? " Trying again." : ""}` });
    away = false;
  }
  busy = false;
  render();
}

async function act(name, events, then = playFirst, station = radio) {
  if (pending) return;
  pending = { name, events, station, then };
  render();
  await settle();
}

function playFirst() {
  const [pick] = list.picks;
  playing = pick && { pick, entry: list.tracks[pick.track], recommendation: list.recommendation, since: Date.now() };
}

function event(type) {
  const { pick: { track }, entry, recommendation, chosen, since } = playing;
  const length = entry?.duration_ms;
  const played = { play: length, skip: Math.min(Date.now() - since, length ?? 2 ** 31 - 1) }[type];
  const [id, at] = [`page-${randomId()}`, new Date().toISOString()];
  return { id, listener: visitor, track, type, at, recommendation, chosen, played_ms: played, duration_ms: length };
}

function report(verb, types, then) {
  return act(`${verb} “${trackName(tracks(), playing.pick.track)[0]}”`, types.map(event), then);
}

// A radio from a track starts with that track.
function startRadio({ artist, track }) {
  if (pending) return false;
  const playChosen = () => {
    playing = { pick: { track: track.track, reason: "your-choice" }, entry: track, chosen: true, since: Date.now() };
  };
  const station = track
    ? { name: track.title ?? track.track, query: { seed_tracks: [track.track] } }
    : { name: artist, query: { seed_artists: [artist] } };
  away = false;
  act("Starting the radio", [], track ? playChosen : playFirst, station);
  return true;
}

function endRadio() {
  byId("search").focus();
  act("Ending the radio", [], () => playing ?? playFirst(), null);
}

export function openPlayer(callback) {
  [onAnswer, byId("player").hidden] = [callback, false];
  if (!playing) act("Starting the player", []);
  render();
}

export function closePlayer() {
  [away, byId("player").hidden] = [false, true];
}

// Called once a second. `tracksExist` restarts a player that has run out of tracks.
export function retry(tracksExist) {
  if (pending && !busy) settle();
  else if (list && !playing && tracksExist) act("Starting the player", [], playFirst, null);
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
  "end-radio": endRadio,
};
connectSearch(startRadio);
for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => byId(id).ariaDisabled === "true" || action();
