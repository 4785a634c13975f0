// What every part of the page needs. Text from the pipeline enters the page only as text nodes.

export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const orDash = (format) => (value) => (value == null ? "–" : format(value));
export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const share = orDash((value) => value.toFixed(2));
export const percent = orDash((value) => `${(value * 100).toFixed(1)}%`);
export const duration = orDash((ms) => {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60000)} min`;
});

export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(15000),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
