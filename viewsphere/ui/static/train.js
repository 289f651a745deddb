// Training, the evaluation, and whether the model still is that of the dataset.

import { address, post, query } from "./api.js";
import { $, action, choose, degrees, element, facts, fill, findings, plural, say } from "./dom.js";

const RATES = { classified: "Classified", localized: "Localized", precision: "Precision", false_alarm: "False alarms" };
const CHANGES = { new: "is new", removed: "is not in the dataset", views: "must be learned anew", frames: "has another symmetry or frame" };
const MOST_NAMED = 4;
const modelOf = query("model");
let method = null; // the user's choice, until training starts; otherwise the model's own is shown

/** Show the page's bar if the model is behind the dataset. Gives what is known of the model. */
export function renderFreshness(page, { revision, occupied }) {
  const known = modelOf({}, revision);
  const changes = Object.entries(known.answer?.outdated ?? {}).map(([name, change]) => `${name} ${CHANGES[change]}`);
  const more = changes.length > MOST_NAMED ? `; and ${changes.length - MOST_NAMED} more` : "";
  const [bar, text, button] = page.querySelectorAll(".freshness, .freshness > *");
  say(text, known.error ?? `The model is out of date: ${changes.slice(0, MOST_NAMED).join("; ")}${more}.`);
  bar.hidden = !changes.length && !known.error;
  button.disabled = occupied || known.answer?.objects === 0;
  button.value = known.answer?.method ?? "fused";
  return known;
}

function statusOf(job, model) {
  if (job?.running) return job.done ? `${job.title}: ${job.done} of ${job.total}.` : `${job.title}… The first run takes longest.`;
  const failure = job?.error ?? (job?.cancelled ? `${job.title} was cancelled.` : "");
  if (!model?.method || Object.keys(model.outdated).length) return failure;
  return `${failure} The model is up to date, with ${plural(model.known, "object")}.`.trim();
}

export function render(state) {
  const { answer: model, current } = renderFreshness($("train-page"), state);
  const job = [state.jobs.train, state.jobs.evaluate].filter(Boolean).sort((a, b) => b.id - a.id)[0];
  const running = !!job?.running;
  const upToDate = current && !!model?.method && !Object.keys(model.outdated).length;
  facts($("train-facts"), model ? [["Objects", model.objects], ["Views", model.views.toLocaleString("en")]] : []);
  choose($("train-method"), method ?? (running ? job.method : null) ?? model?.method ?? "fused");
  $("train-start").hidden = $("train-evaluate").hidden = running;
  $("train-cancel").hidden = !running;
  $("train-start").disabled = !current || model?.objects === 0 || state.occupied;
  $("train-evaluate").disabled = !upToDate || state.occupied;
  $("train-progress").value = running ? job.done / (job.total || 1) : upToDate ? 1 : 0;
  say($("train-status"), statusOf(job, current ? model : null));
  findings($("train-warnings"), (model?.warnings ?? []).map((message) => ({ message })));
  $("evaluation-empty").hidden = !($("evaluation").hidden = !model?.evaluation);
  if (model?.evaluation) renderEvaluation(model.evaluation);
}

function renderEvaluation(evaluation) {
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
$("train-method").oninput = () => (method = $("train-method").value);
const train = (control) => action(() => post("train", { method: control.value }).then(() => (method = null)));
$("train-start").onclick = train($("train-method"));
$("train-evaluate").onclick = action(() => post("evaluate"));
for (const button of document.querySelectorAll(".freshness button")) button.onclick = train(button);
