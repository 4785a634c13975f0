// The listener's mixes, each of which the radio can play.

import { byId, call, element, entryLabel, listenerPath, sentence, write } from "./page.js";
import { onPress } from "./player.js";

const PREVIEW = 5; // tracks

const entries = new Map();
let shown = null; // the mixes on the page, as JSON

// A mix names its tracks by id alone.
async function entriesOf(picks) {
  for (const { track } of picks.filter((pick) => !entries.has(pick.track))) {
    await call(`tracks/${encodeURIComponent(track)}`).then((entry) => entries.set(track, entry), () => {});
  }
  return picks.map(({ track }) => entries.get(track) ?? { track });
}

async function card(mix, start) {
  const list = element("ol", "rows");
  const show = async (picks) => list.replaceChildren(...(await entriesOf(picks)).map((entry) =>
    element("li", "", entryLabel(entry))));
  const play = element("button", "", "Play");
  play.ariaLabel = `Play ${mix.name}`;
  onPress(play, "mix", async () => start({ name: mix.name, query: {}, queue: await entriesOf(mix.tracks) }));
  const more = element("button", "link", `All ${mix.tracks.length} tracks`);
  [more.hidden, more.ariaExpanded] = [mix.tracks.length <= PREVIEW, false];
  more.onclick = () => {
    more.ariaExpanded = more.ariaExpanded !== "true";
    show(more.ariaExpanded === "true" ? mix.tracks : mix.tracks.slice(0, PREVIEW));
  };
  await show(mix.tracks.slice(0, PREVIEW));
  const header = element("header", "", element("h3", "", mix.name), play);
  const unnamed = mix.artists.filter((artist) => !mix.name.includes(artist));
  const others = unnamed.length ? [element("p", "quiet", `With ${unnamed.join(", ")}`)] : [];
  return element("article", "mix", header, ...others, list, more);
}

// `start` gets the station of a mix that is to be played.
export async function loadMixes(listener, start) {
  try {
    const mixes = await call(`${listenerPath(listener)}/mixes`);
    write({ "mixes-note": mixes.length ? "" : "Your mixes will come once you have played some music." });
    if (JSON.stringify(mixes) === shown) return;
    shown = JSON.stringify(mixes);
    byId("mixes").replaceChildren(...(await Promise.all(mixes.map((mix) => card(mix, start)))));
  } catch (error) {
    write({ "mixes-note": sentence(`cannot get your mixes: ${error.message}`) });
  }
}
