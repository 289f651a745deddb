// Spinning an object through its views, and mending what is missing or suspect.

import { address, get, post, showPicture } from "./api.js";
import { $, action, choice, degrees, element, fill, plural } from "./dom.js";
import { Sphere } from "./sphere.js";

const DEGREES_A_PIXEL = 0.6;
const sphere = new Sphere($("dataset-sphere"));
let overview = null;
let name = null;
let [views, gaps, suspects] = [[], [], []];
let aim = { azimuth: 20, elevation: 25, illumination: null };
let view = null;
let shown = "";
let state = null;

const azimuthBetween = (a, b) => ((((a - b) % 360) + 540) % 360) - 180;

function look(change = {}) {
  aim = { ...aim, ...change };
  const cost = (each) =>
    Math.abs(azimuthBetween(each.azimuth, aim.azimuth)) * Math.cos((each.elevation * Math.PI) / 181) +
    2 * Math.abs(each.elevation - aim.elevation) +
    (each.illumination === aim.illumination ? 0 : 5);
  view = views.reduce((best, each) => (best && cost(best) <= cost(each) ? best : each), null);
  render(state);
}

export async function enter(now = state) {
  state = now;
  overview = await get("dataset");
  const names = Object.keys(overview.objects);
  const object = (name = [name, state.jobs.capture?.object].find((each) => names.includes(each)) ?? names[0] ?? null);
  const listed = object === null ? { views: [], gaps: [] } : await get("dataset/views", { object });
  if (object !== name) return;
  ({ views, gaps } = listed);
  $("dataset-symmetry").value = overview.objects[name]?.symmetry;
  look();
  if (name !== null && !state.jobs.capture?.running) await post("dataset/review", { object });
}

export async function frame() {
  const wanted = view && address("dataset/picture", { view: view.id, mask: $("spin-mask").checked });
  if (!wanted || wanted === shown) return;
  shown = wanted;
  await showPicture($("spin-picture"), wanted).catch(() => $("spin-picture").removeAttribute("src"));
}

export function render(now) {
  state = now;
  if (!overview) return void ($("dataset-detail").hidden = $("dataset-empty").hidden = true);
  $("dataset-empty").hidden = !($("dataset-detail").hidden = !view);
  $("dataset-undo").hidden = !overview.undoable;
  const objects = Object.entries(overview.objects).map(([object, { views }]) => [object, views, object === name]);
  fill($("dataset-objects"), objects, ([object, count, chosen]) => {
    const button = choice("", chosen, () => ((name = object), enter()));
    const caption = element("span", {}, element("b", {}, object), element("span", { className: "hint" }, plural(count, "view")));
    button.append(element("img", { src: address("dataset/cover", { object }), alt: "", loading: "lazy" }), caption);
    return button;
  });
  if (!view) return;

  const review = state.jobs.review?.object === name ? state.jobs.review : null;
  suspects = (review?.result ?? []).filter(({ id }) => views.some((each) => each.id === id));
  const marked = (kind, poses) => poses.map(({ azimuth, elevation }) => ({ azimuth, elevation, kind }));
  sphere.show([...marked("taken", views), ...marked("gap", gaps), ...marked("suspect", suspects)], view);
  $("spin-pose").textContent = `Table ${degrees(view.azimuth, 1)} · Arm ${degrees(view.elevation, 1)}`;
  const lamps = overview.objects[name]?.illuminations.filter(Boolean) ?? [];
  fill($("spin-lamps"), lamps.map((lamp) => [lamp, lamp === view.illumination]), ([illumination, lit]) =>
    choice(illumination, lit, () => look({ illumination })),
  );
  $("dataset-name").textContent = name;
  const doubts = review?.result ? plural(suspects.length, "suspect view") : "suspect views not yet looked for";
  $("dataset-review").textContent = `${plural(views.length, "view")}, ${plural(gaps.length, "gap")}, ${doubts}.`;
  $("dataset-unproven").hidden = !overview.objects[name]?.unproven;
  fill($("dataset-suspects"), suspects, (suspect) => {
    const button = choice(`${degrees(suspect.azimuth)}, ${degrees(suspect.elevation)}: ${suspect.reason}`, null, () => look(suspect));
    button.className = "quiet";
    return element("li", {}, button);
  });
  $("dataset-mend").hidden = !gaps.length && !suspects.length;
  $("dataset-mend").disabled = $("view-retake").disabled = !state.rig.info || state.rig.busy;
}

function step(key) {
  const ring = views.filter((each) => Math.abs(each.elevation - view.elevation) < 0.5);
  const nearest = (offsets) => Math.min(...offsets.filter((offset) => offset > 0.5), 360) % 360;
  const sign = key === "ArrowRight" || key === "ArrowUp" ? 1 : -1;
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const turn = nearest(ring.map((each) => sign * azimuthBetween(each.azimuth, view.azimuth)));
    look({ azimuth: view.azimuth + sign * turn, elevation: view.elevation });
  } else {
    const levels = [...new Set(views.map((each) => each.elevation))];
    look({ elevation: view.elevation + sign * nearest(levels.map((level) => sign * (level - view.elevation))) });
  }
}

$("spin").onpointerdown = (event) => $("spin").setPointerCapture(event.pointerId);
$("spin").onpointermove = (event) => {
  if (!$("spin").hasPointerCapture(event.pointerId)) return;
  const [lowest, highest] = overview.objects[name].elevations;
  const elevation = Math.min(Math.max(aim.elevation + event.movementY * DEGREES_A_PIXEL, lowest), highest);
  look({ azimuth: aim.azimuth + event.movementX * DEGREES_A_PIXEL, elevation });
};
$("spin").onkeydown = (event) => {
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  step(event.key);
};
$("dataset-sphere").onclick = (event) => look(sphere.poseAt(event));

const edit = (path, body) => action(() => post(path, body?.()).then(() => enter()));
$("view-remove").onclick = edit("dataset/remove-views", () => ({ views: [view.id] }));
$("object-remove").onclick = edit("dataset/remove-object", () => ({ object: name }));
$("dataset-undo").onclick = edit("dataset/undo");
$("dataset-symmetry").onchange = edit("dataset/symmetry", () => ({ object: name, symmetry: $("dataset-symmetry").value }));
$("view-retake").onclick = action(() => post("capture/retake", { object: name, views: [view.id] }));
$("dataset-mend").onclick = action(() => post("capture/retake", { object: name, views: suspects.map(({ id }) => id) }));
