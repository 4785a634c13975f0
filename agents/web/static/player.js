// The radio's buttons. While it is off, they rate what the listener's own player is playing.

import { byId, element, entryLabel, fill, write } from "./page.js";
import { titleOf } from "./radio.js";
import { showPicks } from "./steps.js";

const AUTOPLAY_MS = 600;
const DOUBLE_CLICK_MS = 500;
const USUAL_LENGTH_MS = 600000; // for which a track of unknown length is taken to be playing

const resting = new Set(); // the buttons that have just been pressed
let away = null; // the timer that plays on
let disliked = null; // the entry of the track that Undo is for

// After a press the page moves on, and the second half of a double click would hit the next track. So all buttons of
// the `group` rest for a moment. `then` is called when that begins and ends.
export function onPress(button, group, action, then = () => {}) {
  button.onclick = (event) => {
    if (button.ariaDisabled === "true" || event.detail === 2 || resting.has(group)) return;
    resting.add(group);
    setTimeout(() => resting.delete(group) && then(), DOUBLE_CLICK_MS);
    action();
    then();
  };
}

export const isResting = (group) => resting.has(group);

// The entry of the track that is playing, here or in another player.
export function nowPlaying({ radio, session }) {
  if (radio.state.station) return radio.state.playing?.entry;
  const last = session?.steps.at(-1);
  const entry = last?.type === "start" ? session.tracks[last.track] : undefined;
  return entry && Date.now() - new Date(last.at) < 2 * (entry.duration_ms ?? USUAL_LENGTH_MS) ? entry : undefined;
}

const isAmong = (rated, entry) => Boolean(rated?.some((each) => each.track === entry?.track));

// Not `disabled`, which would take the keyboard's focus from a button at each press.
export function showPlayer(view) {
  const { radio, session, ratings, visitor } = view;
  const { station, playing, pending } = radio.state;
  const entry = nowPlaying(view);
  if (!playing || pending?.failure) comeBack();
  const shown = { begin: !station, play: station, skip: station, like: station || entry, away: station && visitor };
  for (const [id, visible] of Object.entries({ ...shown, dislike: shown.like, stop: station })) {
    const possible = id === "away" ? away || (playing && !pending) : !pending && !away;
    const needsTrack = !["begin", "stop"].includes(id);
    [byId(id).hidden, byId(id).ariaDisabled] = [!visible, !possible || resting.has(id) || (needsTrack && !entry)];
  }
  byId("like").ariaPressed = isAmong(ratings?.likes, entry);
  byId("dislike").ariaPressed = isAmong(ratings?.dislikes, entry);
  [byId("disliked").hidden, byId("undo").ariaDisabled] = [!isAmong(ratings?.dislikes, disliked), Boolean(pending)];
  const idle = station ? "There is no track left to offer." : "Nothing is playing.";
  if (entry || !pending) fill("playing", [entry ? entryLabel(entry) : element("p", "quiet", idle)]);
  write({
    "radio-title": station?.name ?? (entry ? "Playing in your player" : "Radio"),
    "picks-title": station ? "Up next" : "Picked for you",
    "radio-note": station || !entry ? "This page makes no sound, but what you press counts as your listening." : "",
    "disliked-words": disliked ? `You won’t hear “${titleOf(disliked)}” again.` : "",
    away: away ? "Come back" : "Walk away",
    trouble: radio.trouble,
  });
  if (!station) return showPicks(session?.picks ?? [], session?.tracks);
  const { upcoming } = radio;
  if (playing || !pending) showPicks(upcoming, Object.fromEntries(upcoming.map((pick) => [pick.track, pick.entry])));
}

function comeBack() {
  clearInterval(away);
  away = null;
}

export function connectPlayer(view, render) {
  const { radio } = view;
  const toggle = (type, rated) => {
    const entry = nowPlaying(view);
    if (type === "dislike") disliked = entry;
    radio.rate(isAmong(view.ratings?.[rated], entry) ? "unrate" : type, entry);
  };
  const actions = {
    begin: () => radio.start({ name: "Your radio", query: {} }),
    play: () => radio.play(),
    skip: () => radio.skip(),
    like: () => toggle("like", "likes"),
    dislike: () => toggle("dislike", "dislikes"),
    away: () => (away ? comeBack() : (away = setInterval(() => radio.state.playing && radio.play(), AUTOPLAY_MS))),
    stop: () => radio.stop(),
    undo: () => radio.rate("unrate", disliked),
  };
  for (const [id, action] of Object.entries(actions)) onPress(byId(id), id, action, render);
}
