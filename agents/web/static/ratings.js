// The listener's likes and dislikes, each of which can be taken back.

import { byId, days, element, entryLabel, fill } from "./page.js";
import { isResting, onPress } from "./player.js";
import { titleOf } from "./radio.js";

export function showRatings({ ratings, radio }, render) {
  for (const [id, noun] of [["likes", "like"], ["dislikes", "dislike"]]) {
    const rows = (ratings?.[id] ?? []).map((rated) => {
      const undo = element("button", "link", "Undo");
      undo.ariaLabel = `Undo the ${noun} of ${titleOf(rated)}`;
      const takeBack = () => radio.rate("unrate", rated) && byId("ratings").focus({ preventScroll: true });
      onPress(undo, "ratings", takeBack, render);
      const row = element("li", "", entryLabel(rated), element("time", "quiet", days(rated.at)), undo);
      row.dataset.track = rated.track;
      return row;
    });
    fill(id, rows.length ? rows : [element("li", "empty", "None yet")]);
    byId(id).ariaDisabled = radio.state.pending || isResting("ratings") ? true : null;
  }
}
