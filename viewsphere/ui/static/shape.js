// An object's shape in 3-D, its origin and its grasp points.

import { post, query } from "./api.js";
import { $, action, choice, choose, element, facts, fill, options, redraw, say } from "./dom.js";
import { approaching, numbersOf, poseOf } from "./poses.js";
import { renderFreshness } from "./train.js";
import { Viewer, boundsOf } from "./viewer.js";

const [overviewOf, shapeOf] = [query("dataset"), query("shape")];
const fields = [...$("frame-numbers").querySelectorAll("input")];
const forOrigin = () => $("frame-kind").value === "origin";
const typed = () => (fields.slice(0, 3).every(({ value }) => value) ? fields.map((field) => field.valueAsNumber || 0) : null);

function propose(numbers) {
  fields.forEach((field, index) => (field.value = numbers[index] === undefined ? "" : +numbers[index].toFixed(2)));
  redraw();
}

const viewer = new Viewer($("shape-view"), (point, normal) => {
  if (!$("frame-controls").disabled) propose(forOrigin() ? [...point, 0, 0, 0] : approaching(point, normal));
});

export function render(state) {
  renderFreshness($("shape-page"), state);
  const names = Object.keys(overviewOf({}, state.revision).answer?.objects ?? {});
  options($("shape-object"), names.map((name) => [name, name]));
  const object = $("shape-object").value;
  const { answer: shape, error, current } = object ? shapeOf({ object }, state.revision) : { error: "There is no object yet." };
  say($("shape-empty"), error ?? (!shape && "Looking…"));
  $("shape-view").hidden = $("shape-hint").hidden = !shape;
  $("frame-controls").disabled = !shape?.metric;
  $("frame-set").disabled = !current || state.occupied;
  $("frame-unsized").hidden = !shape || shape.metric;
  $("frame-naming").hidden = $("frame-name").disabled = forOrigin();
  $("frame-reset").hidden = !forOrigin() || !shape?.moved;
  const grasps = shape?.grasps ?? [];
  const known = grasps.some(([name]) => name === $("frame-name").value.trim());
  $("frame-set").textContent = forOrigin() ? "Move the origin there" : known ? "Move the grasp point" : "Add the grasp point";
  fill($("frame-grasps"), grasps, ([name, pose]) => {
    const edit = choice(name, null, () => {
      choose($("frame-kind"), "grasp");
      $("frame-name").value = name;
      propose(numbersOf(pose));
    });
    const remove = choice("Remove", null, () => post("shape/grasp", { object: $("shape-object").value, name }));
    return element("li", {}, edit, Object.assign(remove, { className: "quiet", ariaLabel: `Remove ${name}` }));
  });
  const sides = shape?.metric && (shape.sides ??= boundsOf(shape.vertices).map(([low, high]) => (high - low).toFixed(0)));
  facts($("shape-facts"), sides ? [["Along x, y and z", `${sides.join(" × ")} mm`]] : []);
  const draft = typed() ? [{ name: "not yet set", ...poseOf(typed()) }] : [];
  if (shape) viewer.show(shape, [{ name: "", ...poseOf([0, 0, 0, 0, 0, 0]) }, ...grasps.map(([name, pose]) => ({ name, ...pose })), ...draft]);
}

const set = (path, body) => post(path, { object: $("shape-object").value, ...body }).then(() => propose([]));
$("shape-object").oninput = () => propose([]);
$("frame-reset").onclick = action(() => set("shape/origin"));
$("frame-form").onsubmit = action(() =>
  forOrigin() ? set("shape/origin", { pose: typed() }) : set("shape/grasp", { name: $("frame-name").value, pose: typed() }),
);
