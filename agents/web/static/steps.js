// A session and its next tracks, as both pages show them.

import { timeline } from "./charts.js";
import { byId, clock, element, fill, minutes, trackLabel, trackName, wholePercent, write } from "./page.js";

// A step's own `attention` is from before its track ended. Pages show the chance given how it ended, as answers do.
function attentionOf(session, step) {
  if (step.type === "skip") return 1;
  if (step.attention != null) return step.attention * step.weight;
  return step === session.steps.at(-1) ? session.attention : null;
}

function stepRow(tracks, step) {
  const attention = step.attention == null ? "" : `attention ${wholePercent(step.attention)}`;
  const weight = step.type === "play" && step.weight != null && `weight ${wholePercent(step.weight)}`;
  return element(
    "li", "",
    element("time", "quiet wide", clock(step.at)),
    element("span", `pill ${step.type}`, step.type === "start" ? "begun" : step.type),
    trackLabel(tracks, step.track),
    element("span", "figure quiet", attention, ...(weight ? [element("span", "wide", ` · ${weight}`)] : [])),
  );
}

// Returns the attention of the latest step, in words.
export function showSteps(session) {
  const steps = (session?.steps ?? []).map((step) => ({ ...step, attention: attentionOf(session, step) }));
  write({ "session-date": steps.length ? minutes(steps[0].at, steps.at(-1).at) : "" });
  byId("session-detail").hidden = !steps.length;
  timeline(byId("timeline"), steps, (id) => trackName(session.tracks, id).filter(Boolean).join(", "));
  fill("steps", steps.toReversed().map((step) => stepRow(session.tracks, step)));
  return steps.length ? `attention now ${wholePercent(steps.at(-1).attention)}` : "";
}

// Scores are left out: they mean something else under each policy, and are often too small to read.
export function showPicks(picks, tracks) {
  const rows = picks.map((pick, index) => {
    const row = element(
      "li", "",
      element("span", "rank quiet", index + 1),
      trackLabel(tracks, pick.track),
      element("span", index ? "pill" : "pill attention", pick.reason.replaceAll("-", " ")),
    );
    row.dataset.track = pick.track;
    return row;
  });
  fill("picks", rows.length ? rows : [element("li", "empty", "No tracks to offer yet")]);
}
