// Artists like the one who is playing. Each starts a radio.

import { byId, call, element, write } from "./page.js";
import { onPress } from "./player.js";

const SHOWN = 8;
const AGAIN_MS = 15000; // for an artist with no neighbours, whom the next model may give some

let asked = null;

// `start` gets the `artist` that the listener chose.
export async function showRelated(entry, start) {
  const artist = entry?.artists?.[0] ?? entry?.artist;
  if (!artist || artist === asked) return;
  asked = artist;
  const similar = await call(`artists/${encodeURIComponent(artist)}/similar?count=${SHOWN}`).catch(() => []);
  if (artist !== asked) return;
  write({ "related-title": `Artists like ${artist}` });
  byId("related").hidden = false;
  if (!similar.length) {
    setTimeout(() => asked === artist && (asked = null), AGAIN_MS);
    return byId("related-artists").replaceChildren(element("span", "quiet none", "None is known yet."));
  }
  byId("related-artists").replaceChildren(...similar.map((each) => {
    const button = element("button", "", each.artist);
    button.ariaLabel = `Radio from ${each.artist}`;
    onPress(button, "related", () => start({ artist: each.artist }));
    return button;
  }));
}
