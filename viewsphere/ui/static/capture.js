// Naming an object, its plan, and the view sphere filling up.

import { get, post } from "./api.js";
import { $, action, choice, duration, element, facts, fill, plural } from "./dom.js";
import { preview } from "./rig.js";
import { Sphere } from "./sphere.js";

const REPLAN_MS = 500;
const sphere = new Sphere($("capture-sphere"));
let plan = null;
let planProblem = "";
let planned = { at: 0, key: "" };

function settings() {
  const spacing = $("capture-spacing").valueAsNumber;
  return { object: $("capture-object").value.trim(), ...(spacing > 0 && { spacing }) };
}

async function replan(key) {
  planned = { at: performance.now(), key };
  try {
    [plan, planProblem] = [await get("capture/plan", settings()), ""];
  } catch (error) {
    [plan, planProblem] = [null, error.message];
  }
}

export function enter({ jobs }) {
  planned.key = "";
  if (jobs.capture && (jobs.capture.running || !$("capture-object").value)) {
    $("capture-object").value = jobs.capture.object;
    $("capture-spacing").value = jobs.capture.spacing ?? "";
  }
}

export async function frame({ rig, jobs }) {
  const key = JSON.stringify(settings());
  const filling = jobs.capture?.running && performance.now() - planned.at > REPLAN_MS;
  if (rig.info && (key !== planned.key || filling)) await replan(key);
  await preview($("capture-preview"), rig);
}

function statusOf(job) {
  if (planProblem || !job || job.object !== settings().object) return planProblem;
  if (job.error) return job.error;
  const count = `${job.done} of ${plural(job.total, "view")}`;
  if (job.paused && job.running) return `Paused at ${count}.`;
  if (!job.running) return job.result?.complete ? `Done: ${count}.` : `Stopped at ${count}. Start again to take the rest.`;
  if (job.total && job.done === job.total) return "Proving the poses, and taking the empty table.";
  return [job.seconds_left ? `${count}, ${duration(job.seconds_left)} left.` : `${count}.`, job.notices.at(-1)].join(" ");
}

export function render({ rig, jobs }) {
  const job = jobs.capture;
  const running = !!job?.running;
  $("capture-settings").disabled = running;
  $("capture-start").hidden = running;
  $("capture-start").disabled = !rig.info || rig.busy;
  $("capture-start").textContent = plan?.missing && plan.missing < plan.views ? "Take the rest" : "Start capture";
  $("capture-pause").hidden = !running || job.paused;
  $("capture-resume").hidden = !running || !job.paused;
  $("capture-cancel").hidden = !running;
  $("capture-status").textContent = statusOf(job);
  $("capture-progress").value = running ? job.done / (job.total || 1) : plan ? 1 - plan.missing / plan.views : 0;
  fill($("capture-examples"), rig.examples, (name) => choice(name, null, () => ($("capture-object").value = name)));
  fill($("capture-names"), plan?.objects ?? [], (value) => element("option", { value }));
  const poses = plan?.poses ?? [];
  const dots = poses.map(([azimuth, elevation, taken]) => ({ azimuth, elevation, kind: taken ? "taken" : "planned" }));
  sphere.show(dots, rig.status);
  const megabytes = plan && Math.ceil(plan.bytes / 1e6).toLocaleString("en");
  const left = plan?.seconds ? [["Rig time", duration(plan.seconds)], ["Disk", `${megabytes} MB`]] : [];
  facts($("capture-plan"), plan ? [["Plan", plural(plan.views, "view")], ...left] : []);
}

$("capture-form").onsubmit = action(() =>
  post("capture/start", { ...settings(), symmetry: $("capture-symmetry").value || null }),
);
for (const verb of ["pause", "resume", "cancel"]) $(`capture-${verb}`).onclick = action(() => post(`capture/${verb}`));
