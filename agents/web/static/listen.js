// The listener's page. Opening it sends no event.

import { identify, VISITORS } from "./identity.js";
import { loadMixes } from "./mixes.js";
import { byId, call, element, fill, listenerPath, sentence, sleep, write } from "./page.js";
import { connectPlayer, nowPlaying, showPlayer } from "./player.js";
import { Radio, titleOf } from "./radio.js";
import { showRatings } from "./ratings.js";
import { showRelated } from "./related.js";
import { connectSearch } from "./search.js";
import { showSteps } from "./steps.js";
import { showTopTracks } from "./top-tracks.js";

const REFRESH_MS = 1000;
const ROUNDS_FOR_RATINGS = 5; // which another player may have changed
const ROUNDS_FOR_MIXES = 60;

const view = {}; // listener, visitor, radio, and the worker's latest session, summary and ratings
let turn = 0; // rises with each action, so that a slow answer cannot replace a newer one

const showProblem = (error) => fill("problems", error ? [element("p", "", sentence(error.message))] : []);

function render() {
  const { session, summary, listener, visitor } = view;
  const hadFocus = byId("player").contains(document.activeElement) && document.activeElement;
  showPlayer(view);
  if (hadFocus && !hadFocus.checkVisibility()) focusPlayer();
  const unknown = visitor ? "You have played nothing yet."
    : `Nothing that “${listener}” has played is known. Names are exact, letter case included.`;
  write({ attention: showSteps(session), "session-note": session?.known === false ? unknown : "" });
  showTopTracks(summary);
  showRatings(view, render);
  showRelated(nowPlaying(view) ?? summary?.tracks[summary.by_heard[0]?.track], startFrom);
}

function focusPlayer() {
  byId(view.radio.state.station ? "play" : "begin").focus();
}

function start(station, chosen) {
  if (!view.radio.start(station, chosen)) return false;
  focusPlayer();
  return true;
}

function startFrom({ artist, track }) {
  const [name, query] = track ? [titleOf(track), { seed_tracks: [track.track] }] : [artist, { seed_artists: [artist] }];
  return start({ name: `Radio from ${name}`, query }, track);
}

async function load(...parts) {
  const mine = turn;
  const answers = await Promise.all(parts.map((part) => call(`${listenerPath(view.listener)}/${part}`)));
  if (mine !== turn) return;
  parts.forEach((part, i) => (view[part] = answers[i]));
  render();
}

// `session` comes once an action has gone through.
function onRadio(session) {
  turn += 1;
  view.session = session ?? view.session;
  render();
  if (session) load("summary", "ratings").catch(showProblem);
}

async function refresh(round) {
  const taste = () => [view.session?.known, view.ratings?.dislikes.length].join();
  view.radio.settle();
  await load("session", ...(round % ROUNDS_FOR_RATINGS ? [] : ["summary", "ratings"]));
  if (round % ROUNDS_FOR_MIXES && taste() === view.mixesFor) return;
  view.mixesFor = taste();
  loadMixes(view.listener, start);
}

function open(listener) {
  Object.assign(view, { listener, visitor: listener.startsWith(VISITORS), radio: new Radio(listener, onRadio) });
  write({ who: view.visitor ? "Listening as a guest" : `Listening as ${listener}` });
  connectPlayer(view, render);
  connectSearch(startFrom);
  byId("board").hidden = false;
  render();
}

for (let round = 0; ; await sleep(REFRESH_MS)) {
  try {
    if (!view.listener) {
      const listener = await identify();
      showProblem(null);
      if (!listener) break;
      open(listener);
    }
    if (!document.hidden) await refresh(round++);
    showProblem(null);
  } catch (error) {
    if (error.status === 401) location.reload(); // the token has been revoked, and the page asks for another
    showProblem(error);
  }
}
