// Finds an artist or a track to start a radio from.

import { byId, call, element, entryLabel, sentence, write } from "./page.js";

const PAUSE_MS = 200; // in typing, after which the search is sent
const SHOWN = { artists: 3, tracks: 6 };

let turn = 0; // rises with each search, so that a slow answer cannot replace a newer one
let timer;

function show(rows, note) {
  byId("found").replaceChildren(...rows);
  write({ "search-note": note });
}

function row(label, kind, choose) {
  const button = element("button", "", label, " ", element("span", "pill", kind));
  button.onclick = () => {
    if (!choose()) return;
    [byId("search").value, turn] = ["", turn + 1];
    show([], "");
  };
  return element("li", "", button);
}

async function search(start) {
  const [text, mine] = [byId("search").value.trim(), ++turn];
  clearTimeout(timer);
  if (!text) return show([], "");
  try {
    const { artists, tracks } = await call(`search?${new URLSearchParams({ q: text })}`);
    if (mine !== turn) return;
    const rows = [
      ...artists.slice(0, SHOWN.artists).map((artist) =>
        row(element("span", "track", element("b", "", artist)), "artist", () => start({ artist }))),
      ...tracks.slice(0, SHOWN.tracks).map((track) =>
        row(entryLabel(track), "track", () => start({ track }))),
    ];
    show(rows, rows.length ? "" : `The catalogue has no artist or track like “${text}”.`);
  } catch (error) {
    if (mine === turn) show([], sentence(`cannot search: ${error.message}`));
  }
}

// `start` gets the `artist` or the `track` that the listener chose, and says whether it could act on it.
export function connectSearch(start) {
  byId("search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, PAUSE_MS, start);
  };
  byId("radio").onsubmit = (event) => {
    event.preventDefault();
    search(start);
  };
}
