// The arms of an experiment: which is ahead, in words, over a table of their results.

import { byId, count, element, fill, percent, write } from "./page.js";

const MEASURES = {
  weighted_reward: { name: "weighted reward", better: 1 },
  skip_rate: { name: "skip rate", better: -1 },
};

const points = (value, signDisplay = "exceptZero") =>
  (100 * value).toLocaleString("en", { signDisplay, minimumFractionDigits: 1, maximumFractionDigits: 1 });

// `difference` is the second arm's result less the first's.
function verdict({ first, second, difference }, measure) {
  const [{ name, better }, { value, low, high }] = [MEASURES[measure], difference[measure]];
  if (value == null) return `There is no ${name} to compare until both arms have had listeners.`;
  const size = points(value, "never");
  const [ahead, behind] = value * better > 0 ? [second, first] : [first, second];
  const lead = value === 0
    ? `On ${name}, ${first.policy} and ${second.policy} are level.`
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

function negated(results) {
  const minus = (number) => (number == null ? null : -number);
  const turned = ({ value, low, high }) => ({ value: minus(value), low: minus(high), high: minus(low) });
  return Object.fromEntries(Object.entries(results).map(([measure, estimate]) => [measure, turned(estimate)]));
}

// The policies' comparison, and each named arm's with the baseline.
function shownPairs({ arms, comparisons }, baseline) {
  return comparisons.flatMap(({ first, second, difference }) => {
    const pair = { first: arms[first], second: arms[second], difference };
    if (pair.first.arm == null || pair.first.arm === baseline) return [pair];
    return pair.second.arm === baseline ? [{ first: pair.second, second: pair.first, difference: negated(difference) }] : [];
  });
}

function chooseBaseline(names) {
  const chosen = names.includes(byId("baseline").value) ? byId("baseline").value : names[0];
  fill("baseline", names.map((name) => new Option(name, name)));
  byId("baseline").value = chosen;
  byId("baseline-choice").hidden = names.length < 3;
  return chosen;
}

export function showArms(overview) {
  const { arms, comparisons, history } = overview;
  const names = arms.map(({ arm }) => arm).filter((name) => name != null);
  byId("arms").hidden = !comparisons.length && !names.length;
  byId("baseline").onchange = () => showArms(overview);
  const pairs = shownPairs(overview, chooseBaseline(names));
  const label = (arm) => (names.length && arm.arm == null ? `${arm.policy}, in no arm` : arm.policy);
  fill("verdicts", pairs.flatMap((pair) => Object.keys(MEASURES).map((each) => element("p", "", verdict(pair, each)))));
  fill("arm-rows", [
    ...arms.map((arm) => row(label(arm), count(arm.events), arm.results, percent)),
    ...pairs.map(({ first, second, difference }) => row(`${second.policy} − ${first.policy}`, "", difference, points, " points")),
  ]);
  write({
    "arms-note": [
      names.length === 1 ? "Events have named only one arm so far." : "",
      names.length > 2 ? "Each comparison has its own chance of one in twenty to mislead." : "",
      history ? `Plays and skips of the past, which count in no arm: ${count(history)}.` : "",
    ].filter(Boolean).join(" "),
  });
}
