// Live recognition and single photographs, with outlines, axes and the best matching view.

import { address, get, post, requireSize, upload } from "./api.js";
import { renderCameras } from "./cameras.js";
import { $, AXIS_COLOURS, action, degrees, element, fill, notify, options, say, shape } from "./dom.js";
import { onChosen } from "./files.js";
import { renderFreshness } from "./train.js";

const ANGLES = { azimuth: "Azimuth", elevation: "Elevation", roll: "Roll" };
const hues = new Map();
let live = false;
let lastFrame = -1;
let showing = null; // "frame" or "photograph"
let waiting = false;
let photograph = null; // the file that is shown, with the lens and the revision that it was searched at
let revision = null;

/** Each new name goes on by the golden angle, so that those seen together differ most. */
function colourOf(name) {
  if (!hues.has(name)) hues.set(name, 168 + 137.5 * hues.size);
  return `hsl(${hues.get(name)} 95% 72%)`;
}

export async function frame({ occupied }) {
  const outdated = photograph && (photograph.lens !== $("lens").value || (photograph.revision !== revision && !occupied));
  if (outdated && !live) await search(photograph.file).catch((error) => notify(error.message));
  if (!live) return;
  const sight = await get("live/frame", { after: lastFrame });
  if (!live || !sight.picture) return;
  [lastFrame, photograph] = [sight.frame, null];
  await show(sight, "frame");
}

export function render(state) {
  const { rig, jobs, trained, source } = state;
  revision = state.revision;
  renderFreshness($("recognise-page"), state);
  live = !waiting && !!jobs.live?.running && !jobs.live.cancelled;
  renderCameras(state, live);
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
  if (on) return;
  photograph = null;
  $("sight-picture").removeAttribute("href");
  list([]);
}

function marks({ object, box: [left, top, width, height], outline, marks: frames }, letters) {
  const colour = colourOf(object);
  const corners = [[left, top], [left + width, top], [left + width, top + height], [left, top + height]];
  const rimmed = (tag, place, stroke) => [shape(tag, { ...place, class: "rim" }), shape(tag, { ...place, stroke })];
  const label = (text, x, y, fill, size) => shape("text", { x, y, fill, "font-size": size }, text);
  const drawn = ({ name, at: [x, y], axes }) => {
    const length = (name ? 0.15 : 0.4) * Math.max(width, height);
    const lines = axes
      .map(([right, down, away], axis) => ({ x2: x + length * right, y2: y + length * down, away, stroke: AXIS_COLOURS[axis] }))
      .sort((a, b) => b.away - a.away)
      .flatMap(({ x2, y2, stroke }) => rimmed("line", { x1: x, y1: y, x2, y2 }, stroke));
    return name ? [...lines, label(name, x, y - letters / 2, "#fff", 0.75 * letters)] : lines;
  };
  return [
    ...rimmed("polygon", { points: (outline.length ? outline : corners).join(" ") }, colour),
    ...frames.flatMap(drawn),
    label(object, left + width / 2, Math.max(top - letters / 2, letters), colour, letters),
  ];
}

/** A pose in the camera, and the bounds that its errors keep in 95% of detections. */
function millimetres({ translation_mm: place, uncertainty }) {
  const bounds = uncertainty ? ` ± ${uncertainty.mm.toFixed(1)} mm, ${degrees(uncertainty.degrees, 1)}` : "";
  return `(${place.map((value) => (+value.toFixed(1)).toFixed(1)).join(", ")})${bounds || " mm"}`;
}

function remarksOn(found) {
  const rivals = new Set((found.alternatives ?? []).map(({ object }) => (object === found.object ? "lying another way" : object)));
  return [
    found.translation_mm && `At ${millimetres(found)}`,
    ...Object.entries(found.grasps ?? {}).map(([name, pose]) => `${name}: ${millimetres(pose)}`),
    rivals.size && `Or perhaps ${[...rivals].join(", or ")}`,
    found.translation_mm && found.settled !== undefined && (found.settled ? "At rest" : "Moving"),
  ].filter(Boolean);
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
    const row = element("li", {}, element("img", { alt: "", title: "The best matching view" }), text, element("ul", { className: "hint" }));
    row.firstChild.onload = row.firstChild.onerror = ({ type, target }) => (target.style.opacity = Number(type === "load"));
    row.style.borderColor = colourOf(object);
    return row;
  });
  ordered.forEach((found, number) => {
    const row = $("found").children[number];
    const values = [`${Math.floor(100 * found.score)}%`, ...Object.keys(ANGLES).map((angle) => degrees(found[angle]))];
    row.querySelectorAll("output").forEach((output, index) => (output.textContent = values[index]));
    fill(row.querySelector("ul"), remarksOn(found), (remark) => element("li", {}, remark));
    const image = row.firstChild;
    const wanted = address("dataset/picture", { view: found.view, side: 160 });
    image.hidden = found.view === null;
    if (found.view !== null && image.complete && image.getAttribute("src") !== wanted) image.src = wanted;
  });
}

/** An answer is dropped if something else has been asked for meanwhile. */
async function search(file) {
  const asked = (photograph = { file, lens: $("lens").value, revision });
  try {
    requireSize(file, "photograph");
    const sight = await upload("recognise", file, { name: file.name, lens: asked.lens });
    if (photograph === asked) await show(sight, "photograph");
  } catch (error) {
    if (photograph === asked) reveal(null);
    throw error;
  }
}

export async function drop(files) {
  if (files.length > 1) throw new Error("Recognise takes one photograph at a time. To teach an object, drop them on Import.");
  [live, waiting] = [false, true];
  reveal(null);
  try {
    await post("live/stop");
    await search(files[0].file);
  } finally {
    waiting = false;
  }
}

$("live-toggle").onclick = action(() => {
  if (live) return post("live/stop");
  lastFrame = -1;
  reveal(null);
  return post("live/start", { source: $("live-source").value, lens: $("lens").value });
});
onChosen($("photograph"), drop);
