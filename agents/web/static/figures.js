// The whole pipeline's figures. While nothing is arriving, as after a replay, those of all time take their place.

import { modelChart, rewardBars, rewardChart, sparkline } from "./charts.js";
import { byId, count, duration, element, fill, moment, percent, plural, write } from "./page.js";

function showTraffic({ series, all_time: allTime, events }) {
  const live = series.latency_median_ms.at(-1) != null;
  const latency = (name) => duration(live ? series[name].at(-1) : allTime[name]);
  write({
    "throughput-title": live ? "Throughput" : "Events, all time",
    throughput: count(live ? series.events_per_second.at(-1) : events),
    "throughput-note": live ? "events a second" : "none just now",
    "latency-title": live ? "Median latency" : "Median latency, all time",
    latency: latency("latency_median_ms"),
    "latency-99": events ? `99% within ${latency("latency_99_ms")}` : "",
  });
  sparkline(byId("throughput-chart"), "attention", series.events_per_second);
  sparkline(byId("latency-chart"), "model", series.latency_median_ms);
}

function showRewards({ series, all_time: { plays, skips, weighted_plays: weightedPlays } }) {
  const live = series.observed_reward.at(-1) != null;
  const ofAll = (part) => (plays + skips ? part / (plays + skips) : null);
  const observed = live ? series.observed_reward.at(-1) : ofAll(plays);
  const weighted = live ? series.weighted_reward.at(-1) : ofAll(weightedPlays);
  const skipped = (reward) => (reward == null ? null : 1 - reward);
  write({
    "skip-title": live ? "Skip rate" : "Skip rate, all time",
    "skip-rate": percent(skipped(observed)),
    "skip-note": live ? "of plays and skips" : `${plural(plays, "play")}, ${plural(skips, "skip")}`,
    "reward-title": live ? "Reward" : "Reward, all time",
    observed: percent(observed),
    weighted: percent(weighted),
  });
  sparkline(byId("skip-chart"), "skip", series.observed_reward.map(skipped));
  if (live) rewardChart(byId("reward-chart"), series.observed_reward, series.weighted_reward);
  else rewardBars(byId("reward-chart"), observed, weighted);
}

function showLag({ lag: partitions, group_lag: group }) {
  const topics = Object.entries(group?.topics ?? {}).filter(([, lag]) => lag);
  write({
    "lag-total": group ? plural(group.total, "record") : "unknown",
    "lag-topics": topics.length ? `By topic: ${topics.map(([name, lag]) => `${name} ${count(lag)}`).join(", ")}.` : "",
  });
  byId("lag-caption").hidden = !partitions;
  const longest = Math.max(100, ...(partitions ?? []).map((row) => row.lag));
  fill("lag", (partitions ?? []).map((row) => {
    const bar = element("i", "");
    bar.style.width = `${(100 * row.lag) / longest}%`;
    const behind = row.lag ? `${count(row.lag)} · ${duration(row.seconds * 1000)}` : "0";
    const cells = [`${row.partition}`, behind, row.status].map((text) => element("span", "", text));
    return element("li", row.status, cells[0], element("span", "meter", bar), cells[1], cells[2]);
  }));
}

function showDeadLetters({ dead_letters: total, refusals }) {
  const latest = refusals.length ? `, the last on ${moment(refusals.at(-1).at)}` : "";
  write({
    "dead-letters": total == null ? "unknown" : count(total),
    "dead-letters-note": total == null ? "" : `${total === 1 ? "record" : "records"} refused${latest}`,
  });
  byId("causes").hidden = byId("to-causes").hidden = !refusals.length;
  fill("refusals", refusals.toReversed().map(({ topic, partition, offset, cause, at }) => element(
    "li", "", element("p", "", cause),
    element("p", "quiet", `${moment(at)} · ${topic}, partition ${partition}, offset ${offset}`),
  )));
}

function modelRow({ number, at, movement, refused, attention, attention_error: error }, inUse, pinned) {
  const note = number === pinned ? "pinned" : refused ? "refused" : number === inUse ? "in use" : "";
  const tone = { pinned: "behind", refused: "refused", "in use": "ok" }[note];
  return element(
    "li", "", element("b", "", `${number}`), element("span", "track quiet", moment(at)),
    ...(note ? [element("span", `pill ${tone}`, note)] : []),
    element("span", "figure", attention == null ? "–" : `${(100 * attention).toFixed()}%`),
    element("span", "figure quiet", error == null ? "–" : `±${(100 * error).toFixed(1)}`),
    element("span", "figure", movement.toPrecision(2)),
  );
}

function showModels({ models, model: inUse, pinned }) {
  byId("pinned").hidden = !pinned;
  write({ "pinned-model": pinned ? `Model ${pinned} is pinned, so nothing is being learnt.` : "" });
  fill("models", models.toReversed().map((model) => modelRow(model, inUse, pinned)));
  const refused = models.findLast((model) => model.refused);
  write({ "model-refused": refused ? `Model ${refused.number} was refused: ${refused.refused}` : "" });
  modelChart(byId("model-chart"), models);
}

export function showFigures(overview) {
  const policies = overview.arms.map((arm) => arm.policy).join(" against ");
  const model = `model ${overview.model}${overview.pinned ? ", pinned" : ""}`;
  write({ summary: `policy ${policies} · ${model} · ${plural(overview.events, "event")}` });
  for (const show of [showTraffic, showRewards, showLag, showDeadLetters, showModels]) show(overview);
}
