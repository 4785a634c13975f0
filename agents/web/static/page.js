// What every part of both pages needs. Text from the pipeline enters a page only as text nodes.

const TIMEOUT_MS = 8000; // longer than a worker waits for Kafka or another worker

export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// `write` and `fill` leave alone what has not changed, so that it can be selected and is not read aloud again.
export function write(texts) {
  for (const [id, text] of Object.entries(texts)) if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function fill(id, children) {
  const same = (node, i) => node.isEqualNode(byId(id).children[i]);
  if (children.length !== byId(id).children.length || !children.every(same)) byId(id).replaceChildren(...children);
}

// `tracks` holds the catalogue's entries by id.
export const trackName = (tracks, id) => [tracks[id]?.title ?? id, tracks[id]?.artist ?? ""];

export function trackLabel(tracks, id) {
  const [title, artist] = trackName(tracks, id);
  return element("span", "track", element("b", "", title), " ", element("span", "quiet", artist));
}

export const entryLabel = (entry) => trackLabel({ [entry.track]: entry }, entry.track);

const orDash = (format) => (value) => (value == null ? "–" : format(value));
export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const wholePercent = orDash((value) => `${Math.round(value * 100)}%`);
export const percent = orDash((value) => `${(value * 100).toFixed(1)}%`);
export const duration = orDash((ms) => {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120000) return `${(ms / 1000).toFixed(ms < 10000 ? 1 : 0)} s`;
  return ms < 7200000 ? `${Math.round(ms / 60000)} min` : `${Math.round(ms / 3600000)} h`;
});
export const plural = (number, noun) => `${count(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;

// Times are in the browser's zone.
const dated = (options) => (from, to = from) =>
  new Intl.DateTimeFormat("en-GB", options).formatRange(new Date(from), new Date(to));
const DAY = { day: "numeric", month: "short", year: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit" };
export const days = dated(DAY);
export const clock = dated(CLOCK);
export const minutes = dated({ weekday: "short", ...DAY, ...CLOCK, timeZoneName: "short" });
export const moment = dated({ ...DAY, ...CLOCK, second: "2-digit", timeZoneName: "short" });

export const listenerPath = (listener) => `listeners/${encodeURIComponent(listener)}`;

// An error has the reply's `status`, or none if there was no reply from a worker.
export async function call(path, body, root = "v1") {
  const token = sessionStorage.getItem("token");
  let response, answer;
  try {
    response = await fetch(`${root}/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await response.json();
  } catch {
    throw new Error("the worker does not answer");
  }
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.error ?? `status ${response.status}`), { status: response.status });
}
