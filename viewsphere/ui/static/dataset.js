// Spinning an object through its views, and mending what is missing or suspect.

import { address, post, query, showPicture } from "./api.js";
import { $, action, choice, choose, degrees, element, fill, notify, plural, redraw, say } from "./dom.js";
import { renderOutlines } from "./outlines.js";
import { Sphere, unseenOf } from "./sphere.js";

const DEGREES_A_PIXEL = 0.6;
const sphere = new Sphere($("dataset-sphere"));
const [overviewOf, viewsOf, suspectsOf, undoOf] = ["", "/views", "/suspects", "/undo"].map((path) => query(`dataset${path}`));
let chosen = null;
let aim = { azimuth: 20, elevation: 25, illumination: null };
let shown = { views: [], picture: "" }; // what the buttons act on

const azimuthBetween = (a, b) => ((((a - b) % 360) + 540) % 360) - 180;

function look({ azimuth = aim.azimuth, elevation = aim.elevation, illumination = aim.illumination }) {
  aim = { azimuth, elevation, illumination };
  redraw();
}

function nearest(views) {
  const cost = (each) =>
    Math.abs(azimuthBetween(each.azimuth, aim.azimuth)) * Math.cos((each.elevation * Math.PI) / 181) +
    2 * Math.abs(each.elevation - aim.elevation);
  return views.reduce((best, each) => (cost(best) <= cost(each) ? best : each));
}

let loaded = "";

export async function frame() {
  if (shown.picture === loaded) return;
  loaded = shown.picture;
  await showPicture($("spin-picture"), loaded).catch(() => $("spin-picture").removeAttribute("src"));
}

export function render(state) {
  const { answer: overview, error } = overviewOf({}, state.revision);
  if (error) notify(error);
  if (!overview) return;
  const names = Object.keys(overview.objects);
  const object = [chosen, state.jobs.capture?.object].find((each) => names.includes(each)) ?? names[0];
  $("dataset-empty").hidden = names.length > 0;
  const shelved = Object.entries(overview.objects).map(([each, facts]) => [each, facts.views, facts.fingerprint, each === object]);
  fill($("dataset-objects"), shelved, ([each, count, fingerprint, pressed]) => {
    const button = choice("", pressed, () => (chosen = each));
    const caption = element("span", {}, element("b", {}, each), element("span", { className: "hint" }, plural(count, "view")));
    button.append(element("img", { src: address("dataset/cover", { object: each, fingerprint }), alt: "", loading: "lazy" }), caption);
    return button;
  });
  renderUndo(undoOf({}, state.revision, state.occupied));
  const listed = object && viewsOf({ object }, state.revision, state.rig.info).answer;
  $("dataset-detail").hidden = !object;
  if (!object) $("outlines").hidden = true;
  $("dataset-detail").inert = !listed?.views.length;
  if (listed?.views.length) renderObject(object, overview.objects[object], listed, state);
}

function renderUndo({ answer, error, current }) {
  const { removal, back, out } = answer ?? {};
  $("dataset-undoing").hidden = !removal && !error;
  $("dataset-undo").disabled = !removal || !current;
  $("dataset-undo").value = removal?.id;
  if (!removal) return say($("dataset-undo-text"), error && `The last removal cannot be undone. ${error}`);
  const whose = removal.objects.length ? ` of ${removal.objects.join(" and ")}` : "";
  const effects = [back && `puts back ${plural(back, "view")}${whose}`, out && `takes out ${plural(out, "later view")}`];
  say($("dataset-undo-text"), `Undo ${effects.filter(Boolean).join(", and ") || "takes back the last change"} (${removal.reason}).`);
}

function renderObject(object, facts, { views, gaps, planned, unseen }, state) {
  const { rig, revision, occupied } = state;
  const lamp = facts.illuminations.includes(aim.illumination) ? aim.illumination : facts.illuminations[0];
  const lit = views.filter((each) => each.illumination === lamp);
  const view = nearest(lit.length ? lit : views);
  const review = occupied ? {} : suspectsOf({ object }, revision);
  const suspects = review.current ? (review.answer?.suspects ?? []) : [];
  const retakable = facts.unproven ? [] : views.filter((each) => each.planned).map(({ id }) => id);
  const again = suspects.map(({ id }) => id).filter((id) => retakable.includes(id));
  const picture = renderOutlines(object, views, view, look, state);
  shown = { object, facts, views: lit, view, again, picture };

  const marked = (kind, poses) => poses.map(({ azimuth, elevation }) => ({ azimuth, elevation, kind }));
  sphere.show([...marked("taken", views), ...marked("gap", gaps), ...marked("suspect", suspects)], view, unseen);
  say($("dataset-unseen"), unseenOf(unseen));
  $("spin-pose").textContent = `Azimuth ${degrees(view.azimuth, 1)} · Elevation ${degrees(view.elevation, 1)}`;
  const lamps = facts.illuminations.length > 1 ? facts.illuminations : [];
  fill($("spin-lamps"), lamps.map((each) => [each, each === view.illumination]), ([illumination, pressed]) =>
    choice(illumination || "No lamp", pressed, () => look({ illumination })),
  );
  $("dataset-name").textContent = object;
  const doubts = review.current && review.answer ? plural(suspects.length, "suspect view") : "suspect views not yet looked for";
  say($("dataset-review"), `${plural(views.length, "view")}, ${plural(gaps.length, "gap")}, ${doubts}.`);
  $("dataset-unproven").hidden = !facts.unproven || occupied;
  fill($("dataset-suspects"), suspects, (suspect) => {
    const button = choice(`${degrees(suspect.azimuth)}, ${degrees(suspect.elevation)}: ${suspect.reason}`, null, () => look(suspect));
    button.className = "quiet";
    return element("li", {}, button);
  });
  $("view-retake").hidden = !retakable.includes(view.id);
  say($("dataset-fill"), planned && gaps.length && `Fill ${plural(gaps.length, "gap")}`);
  say($("dataset-mend"), again.length && `Retake ${plural(again.length, "suspect")}`);
  for (const id of ["view-retake", "dataset-fill", "dataset-mend"]) $(id).disabled = rig.busy || occupied;
  for (const id of ["view-remove", "object-remove", "dataset-symmetry", "rename-name"]) $(id).disabled = occupied;
  choose($("dataset-symmetry"), facts.symmetry);
}

function step(key) {
  const { views, view } = shown;
  const ring = views.filter((each) => Math.abs(each.elevation - view.elevation) < 0.5);
  const least = (offsets) => Math.min(...offsets.filter((offset) => offset > 0.5), 360) % 360;
  const sign = key === "ArrowRight" || key === "ArrowUp" ? 1 : -1;
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const turn = least((ring.length > 1 ? ring : views).map((each) => sign * azimuthBetween(each.azimuth, view.azimuth)));
    look({ azimuth: view.azimuth + sign * turn, elevation: view.elevation });
  } else {
    const levels = [...new Set(views.map((each) => each.elevation))];
    look({ elevation: view.elevation + sign * least(levels.map((level) => sign * (level - view.elevation))) });
  }
}

$("spin").onpointerdown = (event) => $("spin").setPointerCapture(event.pointerId);
$("spin").onpointermove = (event) => {
  if (!$("spin").hasPointerCapture(event.pointerId)) return;
  const [lowest, highest] = shown.facts.elevations;
  const elevation = Math.min(Math.max(aim.elevation + event.movementY * DEGREES_A_PIXEL, lowest), highest);
  look({ azimuth: aim.azimuth + event.movementX * DEGREES_A_PIXEL, elevation });
};
$("spin").onkeydown = (event) => {
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  step(event.key);
};
$("dataset-sphere").onclick = (event) => look(sphere.poseAt(event));

const edit = (path, body = () => ({})) => action(() => post(path, { object: (chosen = shown.object), ...body() }));
$("view-remove").onclick = edit("dataset/remove-views", () => ({ views: [shown.view.id] }));
$("object-remove").onclick = edit("dataset/remove-object");
$("dataset-symmetry").oninput = edit("dataset/symmetry", () => ({ symmetry: $("dataset-symmetry").value }));
$("view-retake").onclick = edit("capture/mend", () => ({ views: [shown.view.id] }));
$("dataset-mend").onclick = edit("capture/mend", () => ({ views: shown.again }));
$("dataset-fill").onclick = edit("capture/mend");
$("dataset-undo").onclick = action(async () => {
  const { removal } = await post("dataset/undo", { removal: Number($("dataset-undo").value) });
  chosen = removal.objects[0] ?? chosen;
});
$("rename-form").onsubmit = action(async () => {
  chosen = (await post("dataset/rename", { object: shown.object, name: $("rename-name").value })).object;
  $("rename-form").reset();
});
