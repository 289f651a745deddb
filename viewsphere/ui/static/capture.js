// Naming an object, its plan, and the view sphere filling up.

import { post, query } from "./api.js";
import { $, action, choice, duration, element, facts, fill, findings, megabytes, options, plural, say } from "./dom.js";
import { preview, renderTrouble } from "./rig.js";
import { Sphere, asNotes, unseenOf } from "./sphere.js";

const STARTS = { new: "Start capture", rest: "Take the rest", replace: "Replace its views", over: "Capture the other side" };
const SYMMETRIES = { none: "None", "half-turn": "Half a turn", round: "Round" };
const NOTICES = 2;
const sphere = new Sphere($("capture-sphere"));
const planOf = query("capture/plan");
let mode = "new";
let inUse = null; // the name that the last plan found in the dataset

function typed() {
  const spacing = $("capture-spacing").valueAsNumber;
  return { object: $("capture-object").value.trim(), ...(spacing > 0 && { spacing }) };
}

function name(object) {
  $("capture-object").value = object;
  $("capture-mode").value = "rest";
}

export const frame = ({ rig }) => preview($("capture-preview"), rig);

function progressOf(job) {
  const count = `${job.done} of ${plural(job.total, "view")}`;
  if (job.paused) return `Paused at ${count}.`;
  if (!job.total) return "Starting…";
  const left = job.done === job.total ? ". Checking the poses" : job.seconds_left ? `, ${duration(job.seconds_left)} left` : "";
  return `${count}${left}.`;
}

/** What is left of a stored object's capture. Empty if nothing is. */
function restOf(plan) {
  const count = `${plan.views - plan.missing} of ${plural(plan.views, "view")} are stored`;
  if (plan.missing) return `${count}.`;
  if (plan.unproven) return `${count}, but ${plan.unproven} are not yet checked.`;
  return plan.empty_table ? "" : `${count}, but not all pictures of the empty table.`;
}

function storedOf(plan) {
  if (!plan.can_go_on) return `${plural(plan.stored, "view")} are stored, with poses of their own or from another rig.`;
  return restOf(plan) || `Done: ${plan.views} of ${plural(plan.views, "view")} are stored.`;
}

function statusOf(plan, job) {
  return [
    mode === "rest" && storedOf(plan),
    plan.unjoined && `${plural(plan.unjoined, "view")} of another side are not yet joined to it: choose “Turn it over” to go on.`,
    job?.object === plan.object && job.error,
  ].filter(Boolean).join(" ");
}

export function render({ rig, jobs, revision, occupied }) {
  const job = jobs.capture;
  const running = !!job?.running;
  if (running && $("capture-object").value !== job.object) name(job.object);
  const asked = running
    ? { object: job.object, mode: job.mode === "over" ? "over" : "rest", ...(job.spacing && { spacing: job.spacing }) }
    : { ...typed(), mode: $("capture-mode").value || "rest" };
  const { answer: plan, error, current } = rig.info ? planOf(asked, revision, rig.busy, rig.info) : {};
  renderTrouble($("capture-page"), rig);

  const over = rig.info?.simulated ? [] : [["over", "Turn it over, and add that side"]]; // nobody can reach a simulated table
  options($("capture-mode"), [["rest", "Go on with that object"], ...over, ["replace", "Replace its views"]]);
  if (plan) inUse = plan.stored ? asked.object : null;
  mode = running ? job.mode : inUse === asked.object ? $("capture-mode").value : "new";
  $("capture-in-use").hidden = running || mode === "new";
  if (plan) say($("capture-in-use-text"), `“${plan.object}” has ${plural(plan.stored, "view")}. Type another name, or:`);
  $("capture-spacing").placeholder = ["rest", "over"].includes(mode) ? "As before" : "Automatic";
  $("capture-declaring").hidden = mode === "rest";
  $("capture-settings").disabled = running;
  $("capture-start").hidden = running;
  const nothingLeft = mode === "rest" && !(plan?.can_go_on && restOf(plan));
  $("capture-start").disabled = !rig.info || rig.busy || occupied || nothingLeft;
  $("capture-start").textContent = STARTS[mode];
  $("capture-pause").hidden = !running || job.paused;
  $("capture-resume").hidden = !running || !job.paused;
  $("capture-cancel").hidden = !running;
  say($("capture-status"), running ? progressOf(job) : error ?? (current && statusOf(plan, job)));
  const notices = job?.object === asked.object && (running || plan?.stored) ? job.notices : [];
  findings($("capture-notices"), asNotes(notices).slice(-NOTICES));
  $("capture-progress").value = plan ? 1 - plan.missing / plan.views : 0;
  fill($("capture-examples"), rig.examples, (example) => choice(example, null, () => name(example)));
  if (plan) fill($("capture-names"), plan.objects, (value) => element("option", { value }));
  if (plan || error || !rig.info) renderPlan(plan, rig);
}

function renderPlan(plan, rig) {
  const poses = mode === "rest" && !plan?.can_go_on ? [] : (plan?.poses ?? []);
  const dots = poses.map(([azimuth, elevation, taken]) => ({ azimuth, elevation, kind: taken ? "taken" : "planned" }));
  sphere.show(dots, rig.status);
  say($("capture-unseen"), mode !== "replace" && plan?.stored && !rig.busy && !rig.info.simulated && unseenOf(plan.unseen));
  const declared = plan?.symmetry ? [["Symmetry", SYMMETRIES[plan.symmetry]]] : [];
  const left = plan?.seconds ? [["Rig time", duration(plan.seconds)], ["Disk", megabytes(plan.bytes)]] : [];
  facts($("capture-plan"), poses.length ? [...declared, ["Plan", plural(plan.views, "view")], ...left] : []);
}

$("capture-object").oninput = () => ($("capture-mode").value = "rest");
$("capture-form").onsubmit = action(async () => {
  const symmetry = mode === "rest" ? null : $("capture-symmetry").value || null;
  await post("capture/start", { ...typed(), mode, symmetry });
  $("capture-spacing").value = $("capture-symmetry").value = ""; // they are this object's now, and not the next one's
  $("capture-mode").value = "rest";
});
for (const verb of ["pause", "resume", "cancel"]) $(`capture-${verb}`).onclick = action(() => post(`capture/${verb}`));
