// Small SVG charts, drawn in pixels so that their text keeps its size on any screen.

import { clock, wholePercent } from "./page.js";

const AXIS = 38; // room for the labels at the left

function draw(svg, tag, attributes, text = "") {
  const node = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return svg.appendChild(node);
}

function clear(svg) {
  svg.replaceChildren();
  return svg.getBoundingClientRect();
}

function note(svg, box, text) {
  draw(svg, "text", { x: box.width / 2, y: box.height / 2, "text-anchor": "middle" }, text);
}

function grid(svg, box, y, ticks, format) {
  for (const tick of ticks) {
    draw(svg, "line", { class: "grid", x1: AXIS, x2: box.width, y1: y(tick), y2: y(tick) });
    draw(svg, "text", { x: AXIS - 7, y: y(tick) + 4, "text-anchor": "end" }, format(tick));
  }
}

function ends(svg, box, left, right, rightEdge = box.width) {
  draw(svg, "text", { x: AXIS, y: box.height - 1 }, left);
  draw(svg, "text", { x: rightEdge, y: box.height - 1, "text-anchor": "end" }, right);
}

// One curve for each stretch of values that are not null, filled down to `floor` if there is one.
function curve(svg, tone, values, x, y, floor) {
  const stretches = [[]];
  values.forEach((value, i) => (value == null ? stretches.push([]) : stretches.at(-1).push([x(i), y(value)])));
  for (const points of stretches.filter((stretch) => stretch.length)) {
    const d = `M${points[0]}L${points.join("L")}`;
    if (floor) draw(svg, "path", { class: `area ${tone}`, d: `${d}V${floor}H${points[0][0]}Z` });
    draw(svg, "path", { class: `curve ${tone}`, d });
  }
}

export function sparkline(svg, tone, values) {
  const box = clear(svg);
  const top = Math.max(...values) || 1;
  const x = (i) => (i / Math.max(values.length - 1, 1)) * box.width;
  curve(svg, tone, values, x, (value) => box.height - (value / top) * (box.height - 6), box.height);
}

export function rewardChart(svg, observed, weighted) {
  const box = clear(svg);
  const known = weighted.filter((value) => value != null);
  const bottom = Math.min(Math.floor(Math.min(...known) * 10) / 10, 0.9);
  const top = Math.max(Math.ceil(Math.max(...observed) * 10) / 10, bottom + 0.1);
  const x = (i) => AXIS + (i / Math.max(observed.length - 1, 1)) * (box.width - AXIS);
  const y = (value) => 6 + ((top - value) / (top - bottom)) * (box.height - 24);
  grid(svg, box, y, [bottom, (top + bottom) / 2, top], wholePercent);
  curve(svg, "observed", observed, x, y);
  curve(svg, "attention", weighted, x, y, y(bottom));
  ends(svg, box, `${observed.length} s ago`, "now");
}

export function rewardBars(svg, observed, weighted) {
  const box = clear(svg);
  if (observed == null) return note(svg, box, "No plays yet");
  const bars = [["observed", "Played to the end", observed], ["attention", "With each play by its weight", weighted]];
  bars.forEach(([tone, label, value], i) => {
    const shape = { x: 0, y: 36 + 54 * i, height: 18, rx: 4 };
    draw(svg, "text", { x: 0, y: shape.y - 7 }, label);
    draw(svg, "rect", { ...shape, class: "well", width: box.width });
    draw(svg, "rect", { ...shape, class: `bar ${tone}`, width: box.width * value });
  });
}

export function modelChart(svg, models) {
  const box = clear(svg);
  if (!models.length) return note(svg, box, "No model has been published yet");
  const top = Number((Math.max(...models.map((model) => model.movement)) * 1.5).toPrecision(1)) || 1;
  const step = (box.width - AXIS) / Math.max(models.length, 12);
  const y = (value) => 6 + (1 - value / top) * (box.height - 24);
  grid(svg, box, y, [0, top / 2, top], (tick) => `${Number(tick.toPrecision(2))}`.replace(/^0(\.\d{3})/, "$1"));
  models.forEach((model, i) => {
    const height = Math.max(y(0) - y(model.movement), 2);
    const tone = model.refused ? "refused" : "model";
    const bar = draw(svg, "rect", {
      class: `bar ${tone}`, x: AXIS + (i + 0.15) * step, y: y(0) - height, width: step * 0.7, height, rx: 2,
    });
    const verdict = model.refused ? `refused: ${model.refused}` : `moved ${model.movement.toPrecision(3)}`;
    draw(bar, "title", {}, `Model ${model.number}, ${model.at.slice(0, 10)}, ${verdict}`);
  });
  const last = models.length > 2 ? models.at(-1).number : "";
  ends(svg, box, `model ${models[0].number}`, last, AXIS + (models.length - 0.15) * step);
}

// The attention curve, over a strip with one bar for each event. A play's bar is as tall as its weight.
export function timeline(svg, allSteps, describe) {
  const box = clear(svg);
  const steps = allSteps.slice(-Math.floor((box.width - AXIS) / 11));
  if (!allSteps.length || !box.width) return;
  const width = (box.width - AXIS) / Math.max(steps.length, 20);
  const [base, strip] = [box.height - 18, 36];
  const x = (i) => AXIS + (i + 0.5) * width;
  const y = (value) => 8 + (1 - value) * (base - strip - 20);
  grid(svg, box, y, [0, 0.5, 1], wholePercent);
  curve(svg, "attention", steps.map((step) => step.attention), x, y, y(0));
  steps.forEach((step, i) => {
    const tone = step.type;
    const height = Math.max(strip * { play: step.weight ?? 1, skip: 1, stop: 0.3, start: 0.3 }[tone], 2);
    const waiting = tone === "play" && step.weight == null ? "waiting" : "";
    const bar = draw(svg, "rect", {
      class: `bar ${tone} ${waiting}`, x: x(i) - width * 0.36, y: base - height, width: width * 0.72, height, rx: 2.5,
    });
    draw(bar, "title", {}, `${step.type}: ${describe(step.track)}\nattention ${wholePercent(step.attention)}`);
    if (tone !== "skip" || step.attention == null) return;
    draw(svg, "line", { class: "guide skip", x1: x(i), x2: x(i), y1: y(step.attention), y2: base - strip });
    draw(svg, "circle", { class: "dot skip", cx: x(i), cy: y(step.attention), r: 3.5 });
  });
  const time = (step) => clock(step.at);
  ends(svg, box, time(steps[0]), steps.length > 9 ? time(steps.at(-1)) : "", AXIS + steps.length * width);
}
