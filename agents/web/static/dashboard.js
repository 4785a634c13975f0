// Asks for the pipeline's figures once a second and shows them.

import { modelChart, rewardChart, sparkline } from "./charts.js";
import { byId, call, count, duration, element, percent, share, sleep } from "./page.js";
import { refreshSession } from "./session.js";

function write(texts) {
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

function showStatus(text, tone) {
  Object.assign(byId("status"), { textContent: text, className: `pill ${tone}` });
}

function showSeries(series) {
  const skips = series.observed_reward.map((reward) => (reward == null ? null : 1 - reward));
  write({
    throughput: count(series.events_per_second.at(-1)),
    latency: duration(series.latency_median_ms.at(-1)),
    "latency-99": `99% within ${duration(series.latency_99_ms.at(-1))}`,
    "skip-rate": percent(skips.at(-1)),
    observed: share(series.observed_reward.at(-1)),
    weighted: share(series.weighted_reward.at(-1)),
  });
  sparkline(byId("throughput-chart"), "attention", series.events_per_second);
  sparkline(byId("latency-chart"), "model", series.latency_median_ms);
  sparkline(byId("skip-chart"), "skip", skips);
  rewardChart(byId("reward-chart"), series.observed_reward, series.weighted_reward);
}

function showLag(partitions) {
  if (!partitions) {
    write({ "lag-total": "" });
    return byId("lag").replaceChildren(element("li", "empty", "Waiting for Kafka's offsets"));
  }
  const longest = Math.max(100, ...partitions.map((row) => row.lag));
  write({ "lag-total": `${count(partitions.reduce((sum, row) => sum + row.lag, 0))} events behind` });
  byId("lag").replaceChildren(...partitions.map((row) => {
    const bar = element("i", "");
    bar.style.width = `${(100 * row.lag) / longest}%`;
    const behind = row.lag ? `${count(row.lag)} · ${duration(row.seconds * 1000)}` : "0";
    const cells = [`${row.partition}`, behind, row.status].map((text) => element("span", "", text));
    return element("li", row.status, cells[0], element("span", "meter", bar), cells[1], cells[2]);
  }));
}

function showRefusals(total, refusals) {
  write({ "dead-letters": count(total) });
  const rows = refusals.slice(-2).map((refusal) => {
    const title = `${refusal.topic}, partition ${refusal.partition}, offset ${refusal.offset}: ${refusal.cause}`;
    return Object.assign(element("li", "", refusal.cause), { title });
  });
  byId("refusals").replaceChildren(...(total ? rows : [element("li", "", "Causes will show here")]));
}

function showArms(arms, difference) {
  byId("arms").hidden = !difference;
  if (!difference) return;
  const cell = (estimate, options) => {
    const [value, low, high] = ["value", "low", "high"].map((bound) => estimate[bound]?.toLocaleString("en", options));
    return element("td", "", value ?? "–", element("span", "quiet", low ? `${low} to ${high}` : ""));
  };
  const row = (name, events, results, signDisplay = "auto") => element(
    "tr", "", element("td", "", name), element("td", "", events),
    cell(results.skip_rate, { signDisplay, style: "percent", minimumFractionDigits: 1 }),
    cell(results.weighted_reward, { signDisplay, minimumFractionDigits: 3 }),
  );
  byId("arm-rows").replaceChildren(
    ...arms.map((arm) => row(arm.policy, count(arm.events), arm.results)),
    row(`${arms[1].policy} − ${arms[0].policy}`, "", difference, "exceptZero"),
  );
}

function show(overview) {
  const policies = overview.arms.map((arm) => arm.policy).join(" against ");
  write({ summary: `policy ${policies} · model ${overview.model} · ${count(overview.events)} events` });
  showSeries(overview.series);
  showLag(overview.lag);
  showRefusals(overview.dead_letters, overview.refusals);
  showArms(overview.arms, overview.difference);
  modelChart(byId("model-chart"), overview.models);
}

function askForToken() {
  showStatus(sessionStorage.getItem("token") ? "Wrong token" : "Locked", "behind");
  [byId("sign-in").hidden, byId("board").hidden] = [false, true];
  byId("token").focus();
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", byId("token").value);
      byId("sign-in").reset();
      [byId("sign-in").hidden, byId("board").hidden] = [true, false];
      resolve();
    };
  });
}

async function refresh() {
  try {
    const overview = await call("overview");
    showStatus("Live", "ok");
    show(overview);
    await refreshSession(overview.listeners);
  } catch (error) {
    if (error.status !== 401) return showStatus(error.status ? `Error ${error.status}` : "No answer", "stopped");
    await askForToken();
    await refresh();
  }
}

for (;;) {
  if (!document.hidden) await refresh();
  await sleep(1000);
}
