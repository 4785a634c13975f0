// Artists like the one who is playing. Each starts a radio.

import { byId, call, element, write } from "./page.js";
import { onPress } from "./player.js";

const SHOWN = 8;

let asked = null;

// `start` gets the `artist` that the listener chose.
export async function showRelated(entry, start) {
  const artist = entry?.artists?.[0] ?? entry?.artist;
  if (!artist || artist === asked) return;
  asked = artist;
  const similar = await call(`artists/${encodeURIComponent(artist)}/similar?count=${SHOWN}`).catch(() => []);
  if (artist !== asked) return;
  write({ "related-title": `Artists like ${artist}` });
  byId("related").hidden = !similar.length;
  byId("related-artists").replaceChildren(...similar.map((each) => {
    const button = element("button", "", each.artist);
    button.ariaLabel = `Radio from ${each.artist}`;
    onPress(button, "related", () => start({ artist: each.artist }));
    return button;
  }));
}
