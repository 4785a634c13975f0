// Two policies side by side: which is ahead, in words, over a table of their results.

import { byId, count, element, fill, percent, write } from "./page.js";

const MEASURES = {
  weighted_reward: { name: "weighted reward", better: 1 },
  skip_rate: { name: "skip rate", better: -1 },
};

const points = (value, signDisplay = "exceptZero") =>
  (100 * value).toLocaleString("en", { signDisplay, minimumFractionDigits: 1, maximumFractionDigits: 1 });

// `difference` is the challenger's result less the first policy's.
function verdict([first, challenger], difference, measure) {
  const [{ name, better }, { value, low, high }] = [MEASURES[measure], difference[measure]];
  if (value == null) return `There is no ${name} to compare until both policies have had listeners.`;
  const size = points(value, "never");
  const [ahead, behind] = value * better > 0 ? [challenger, first] : [first, challenger];
  const lead = value === 0
    ? `The two are level on ${name}.`
    : `On ${name}, ${ahead.policy} is ahead of ${behind.policy} by ${size === "0.0" ? "under 0.1" : size} points.`;
  if (low == null) return `${lead} There are too few listeners to tell whether that is chance.`;
  return `${lead} That ${low > 0 || high < 0 ? "is beyond chance" : "could be chance"}.`;
}

function row(name, events, results, format, unit = "") {
  const cells = [results.skip_rate, results.weighted_reward].map(({ value, low, high }) => element(
    "td", "", value == null ? "–" : format(value) + unit, " ",
    element("span", "quiet", low == null ? "" : `${format(low)} to ${format(high)}`),
  ));
  return element("tr", "", element("td", "", name), element("td", "", events), ...cells);
}

export function showPolicies(arms, difference) {
  byId("arms").hidden = !difference;
  if (!difference) return;
  write({
    "reward-verdict": verdict(arms, difference, "weighted_reward"),
    "skip-verdict": verdict(arms, difference, "skip_rate"),
  });
  fill("arm-rows", [
    ...arms.map((arm) => row(arm.policy, count(arm.events), arm.results, percent)),
    row(`${arms[1].policy} − ${arms[0].policy}`, "", difference, points, " points"),
  ]);
}
