// What attention changed: a listener's top tracks by plays, beside those by plays heard.

import { byId, count, days, element, fill, percent, plural, trackLabel, write } from "./page.js";

function row(tracks, top, index, ...rest) {
  return element("li", "", element("span", "rank quiet", index + 1), trackLabel(tracks, top.track), ...rest);
}

function movement(places) {
  if (!places) return "";
  return element("span", `pill ${places > 0 ? "attention" : "observed"}`, `${places > 0 ? "up" : "down"} ${Math.abs(places)}`);
}

export function showTopTracks(summary) {
  byId("top-tracks").hidden = !summary?.plays;
  if (!summary?.plays) return;
  const { plays, heard, skips, first, last, tracks } = summary;
  write({
    "history-dates": days(first, last),
    "history-totals": `${plural(plays, "play")} and ${plural(skips, "skip")}. ` +
      `Somebody was listening to about ${count(heard)} of the plays (${percent(heard / plays)}).`,
  });
  fill("by-plays", summary.by_plays.map((top, index) =>
    row(tracks, top, index, element("span", "figure quiet", plural(top.plays, "play")))));
  fill("by-heard", summary.by_heard.map((top, index) => row(
    tracks, top, index, movement(top.rank_by_plays - top.rank_by_heard),
    element("span", "figure quiet", `${top.heard.toFixed(1)} of ${count(top.plays)}`),
  )));
}
