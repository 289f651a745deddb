// Live recognition and single photographs, with outlines, axes and the best matching view.

import { address, get, post, upload } from "./api.js";
import { $, action, degrees, element, fill, options, say, shape } from "./dom.js";
import { onChosen } from "./files.js";
import { renderFreshness } from "./train.js";

const AXIS_COLOURS = ["#ff5a5a", "#4ee06a", "#4d9bff"];
const ANGLES = { azimuth: "Table", elevation: "Arm", roll: "Roll" };
const hues = new Map();
let live = false;
let lastFrame = -1;
let showing = null; // "frame" or "photograph"
let waiting = false;

/** Each new name goes on by the golden angle, so that those seen together differ most. */
function colourOf(name) {
  if (!hues.has(name)) hues.set(name, 168 + 137.5 * hues.size);
  return `hsl(${hues.get(name)} 95% 72%)`;
}

export async function frame() {
  if (!live) return;
  const sight = await get("live/frame", { after: lastFrame });
  if (!live || !sight.picture) return;
  lastFrame = sight.frame;
  await show(sight, "frame");
}

export function render(state) {
  const { rig, jobs, trained, source } = state;
  renderFreshness($("recognise-page"), state);
  live = !waiting && !!jobs.live?.running && !jobs.live.cancelled;
  const sources = [
    ...(source ? [["given", "The source given at the start"]] : []),
    ...(rig.examples.length ? [["simulated", "A simulated camera"]] : []),
    ["rig", "The rig's camera"],
    ...["0", "1", "2", "3"].map((number) => [number, `Camera ${number}`]),
  ];
  options($("live-source"), sources);
  if (live) $("live-source").value = jobs.live.source;
  $("live-source").disabled = live;
  $("live-toggle").textContent = live ? "End" : "Go live";
  $("recognise-controls").disabled = !trained;
  $("sight-empty").hidden = !!showing;
  const ended = showing === "frame" && !live;
  say($("sight-ended"), ended && "Not live: this was the last frame");
  for (const id of ["sight", "found"]) $(id).classList.toggle("past", ended);
  const invitation = trained ? "Go live, or drop a photograph here." : "There is no model yet. Capture or import an object, then train.";
  $("sight-empty").textContent = live || waiting ? "Looking…" : invitation;
}

async function show({ picture, size: [width, height], ms, detections }, kind) {
  await element("img", { src: picture }).decode();
  $("sight").setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
  for (const [name, value] of Object.entries({ href: picture, x: -0.5, y: -0.5, width, height })) {
    $("sight-picture").setAttribute(name, value);
  }
  const letters = 17 / Math.min($("drop").clientWidth / width, $("drop").clientHeight / height);
  $("sight-marks").replaceChildren(...detections.toReversed().flatMap((found) => marks(found, letters)));
  $("sight-time").textContent = `${width} × ${height} · ${ms.toFixed(0)} ms`;
  reveal(kind);
  list(detections);
}

function reveal(kind) {
  showing = kind;
  const on = ($("sight-empty").hidden = !!kind);
  $("sight-time").hidden = !on;
  $("sight").style.visibility = on ? "visible" : "hidden";
  if (!on) list([]);
}

function marks({ object, x, y, box: [left, top, width, height], outline, axes }, letters) {
  const colour = colourOf(object);
  const corners = [[left, top], [left + width, top], [left + width, top + height], [left, top + height]];
  const points = (outline.length ? outline : corners).join(" ");
  const length = 0.4 * Math.max(width, height);
  const lines = axes
    .map(([right, down, away], axis) => ({ x2: x + length * right, y2: y + length * down, away, stroke: AXIS_COLOURS[axis] }))
    .sort((a, b) => b.away - a.away);
  const rimmed = (tag, place, stroke) => [shape(tag, { ...place, class: "rim" }), shape(tag, { ...place, stroke })];
  return [
    ...rimmed("polygon", { points }, colour),
    ...lines.flatMap(({ x2, y2, stroke }) => rimmed("line", { x1: x, y1: y, x2, y2 }, stroke)),
    shape("text", { x: left + width / 2, y: Math.max(top - letters / 2, letters), fill: colour, "font-size": letters }, object),
  ];
}

/** Rows are kept from frame to frame and only their values change, so that the pictures do not blink. */
function list(detections) {
  const ordered = live ? detections.toSorted((a, b) => a.object.localeCompare(b.object)) : detections;
  $("found-none").hidden = ordered.length > 0;
  $("found-none").textContent = showing ? "No known object." : "Nothing yet.";
  fill($("found"), ordered.map(({ object }) => object), (object) => {
    const heading = element("div", { className: "heading" }, element("b", {}, object), element("output"));
    const pose = Object.values(ANGLES).map((title) => element("span", {}, title, element("output")));
    const text = element("div", {}, heading, element("div", { className: "pose" }, ...pose));
    const row = element("li", {}, element("img", { alt: "", title: "The best matching view" }), text);
    row.firstChild.onload = row.firstChild.onerror = ({ type, target }) => (target.style.opacity = Number(type === "load"));
    row.style.borderColor = colourOf(object);
    return row;
  });
  ordered.forEach((found, number) => {
    const row = $("found").children[number];
    const values = [`${Math.floor(100 * found.score)}%`, ...Object.keys(ANGLES).map((angle) => degrees(found[angle]))];
    row.querySelectorAll("output").forEach((output, index) => (output.textContent = values[index]));
    const image = row.firstChild;
    const wanted = address("dataset/picture", { view: found.view, side: 160 });
    image.hidden = found.view === null;
    if (found.view !== null && image.complete && image.getAttribute("src") !== wanted) image.src = wanted;
  });
}

export async function drop(files) {
  if (files.length > 1) throw new Error("Recognise takes one photograph at a time.");
  [live, waiting] = [false, true];
  reveal(null);
  try {
    await post("live/stop");
    await show(await upload("recognise", files[0].file, "photograph"), "photograph");
  } finally {
    waiting = false;
  }
}

$("live-toggle").onclick = action(() => {
  if (live) return post("live/stop");
  lastFrame = -1;
  reveal(null);
  return post("live/start", { source: $("live-source").value });
});
onChosen($("photograph"), drop);
