// Training, and the evaluation.

import { address, get, post } from "./api.js";
import { $, action, degrees, element, facts, fill, plural } from "./dom.js";

const RATES = { classified: "Classified", localized: "Localized", precision: "Precision", false_alarm: "False alarms" };
let overview = null;
let evaluation = null;

export async function enter() {
  [overview, { evaluation }] = await Promise.all([get("dataset"), get("evaluation")]);
}

function statusOf(job, state) {
  if (!job) return state.trained ? "There is a model. Training again redoes only what has changed." : "";
  if (job.running) return job.done ? `${job.title}: ${job.done} of ${job.total}.` : `${job.title}… The first run takes longest.`;
  if (job.error || job.cancelled) return job.error ?? `${job.title} was cancelled.`;
  if (!job.result) return "Evaluated.";
  const { trained, reused, seconds } = job.result;
  const kept = reused.length ? `, and kept ${reused.length} as before` : "";
  return `Trained ${plural(trained.length, "object")} in ${seconds.toFixed(1)} s${kept}.`;
}

export function render(state) {
  const job = [state.jobs.train, state.jobs.evaluate].filter(Boolean).sort((a, b) => b.id - a.id)[0];
  const running = !!job?.running;
  const objects = Object.keys(overview?.objects ?? {}).length;
  facts($("train-facts"), [["Objects", objects], ["Views", (overview?.views ?? 0).toLocaleString("en")]]);
  $("train-start").hidden = $("train-evaluate").hidden = running;
  $("train-cancel").hidden = !running;
  $("train-start").disabled = !objects;
  $("train-evaluate").disabled = !objects || !state.trained;
  $("train-progress").value = running ? job.done / (job.total || 1) : Number(!!job && !job.error && !job.cancelled);
  $("train-status").textContent = statusOf(job, state);
  fill($("train-warnings"), state.jobs.train?.result?.warnings ?? [], (text) => element("li", { className: "warning" }, text));
  $("evaluation-empty").hidden = !($("evaluation").hidden = !evaluation);
  if (evaluation) renderEvaluation();
}

function renderEvaluation() {
  const tiles = Object.entries(RATES)
    .filter(([key]) => evaluation.rates[key])
    .map(([key, title]) => [title, `${evaluation.rates[key].percent}%`, `likely ${evaluation.rates[key].interval.join("–")}%`]);
  const { degrees: error, ms } = evaluation.spreads;
  if (error) tiles.push(["Pose error", degrees(error.median, 1), `90% below ${degrees(error.p90, 1)}`]);
  if (ms) tiles.push(["Time a picture", `${ms.median.toFixed(0)} ms`, `90% below ${ms.p90.toFixed(0)} ms`]);
  fill($("evaluation-tiles"), tiles, ([title, figure, remark]) =>
    element("div", {}, title, element("b", {}, figure), element("span", { className: "hint" }, remark)),
  );
  const bar = ({ percent }) => element("td", {}, element("progress", { max: 100, value: percent }), `${percent}%`);
  fill($("evaluation-objects"), Object.entries(evaluation.objects), ([name, { classified, localized }]) =>
    element("tr", {}, element("td", {}, name), element("td", {}, classified.total), bar(classified), bar(localized)),
  );
  $("evaluation-notes").textContent = [...evaluation.notes, ...evaluation.errors].join(" ");
}

$("evaluation-report").href = address("evaluation/report");
$("train-start").onclick = action(() => post("train", { method: $("train-method").value }));
$("train-evaluate").onclick = action(() => post("evaluate"));
$("train-cancel").onclick = action(() => post("train/cancel"));
