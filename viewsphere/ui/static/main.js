// Keeps the page in step with the server. Each step has `render(state)`, and may have `enter()` and `frame()`.

import { get, post, repeat } from "./api.js";
import { $, action, notify } from "./dom.js";
import * as capture from "./capture.js";
import * as dataset from "./dataset.js";
import * as recognise from "./recognise.js";
import * as rig from "./rig.js";
import * as train from "./train.js";

const DOUBLE_CLICK_MS = 600; // a second click must not confirm the next pose before anyone has set it
const steps = { rig, capture, dataset, train, recognise };
const stepName = () => (Object.hasOwn(steps, location.hash.slice(1)) ? location.hash.slice(1) : "rig");
const endedJobs = new Set();
let state = null;
let unreachable = false;
let asked = 0;
let applied = 0;

function enter() {
  if (state) Promise.resolve(steps[stepName()].enter?.(state)).then(render, (error) => notify(error.message));
}

function render() {
  const running = Object.values(state.jobs).filter((job) => job.running);
  const share = (job) => (job.total ? ` ${Math.floor((100 * job.done) / job.total)}%` : "…");
  $("activity").textContent = running.map((job) => job.title + share(job)).join("  ·  ");
  renderQuestion(state.question);
  steps[stepName()].render(state);
}

function renderQuestion(question) {
  $("question").hidden = !question;
  if (!question || $("question").dataset.id === String(question.id)) return;
  $("question").dataset.id = question.id;
  $("question-text").textContent = question.text;
  $("question-angle").hidden = $("question-angle").disabled = !question.wants_angle;
  $("question-angle").value = "";
  $("question-done").disabled = true;
  setTimeout(() => {
    $("question-done").disabled = false;
    $("question").querySelector(":enabled").focus();
  }, DOUBLE_CLICK_MS);
}

async function refresh() {
  const turn = ++asked;
  let fresh;
  try {
    fresh = await get("state");
  } catch (error) {
    unreachable = true;
    return notify(error.message);
  }
  if (turn < applied) return;
  if (unreachable) notify(null);
  const first = !state;
  [state, applied, unreachable] = [fresh, turn, false];
  const ended = Object.values(state.jobs).filter((job) => !job.running && !endedJobs.has(job.id));
  for (const job of ended) {
    endedJobs.add(job.id);
    if (job.error && !first) notify(job.error);
  }
  render();
  if (first || ended.some((job) => job.id !== state.jobs.review?.id)) enter();
}

function navigate() {
  for (const name of Object.keys(steps)) $(`${name}-page`).hidden = name !== stepName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${stepName()}`;
  if (state) render();
  enter();
}

const stop = action(() => post("rig/stop"));
$("stop").onclick = stop;
addEventListener("keydown", (event) => event.key === "Escape" && stop());
addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());
$("notice-close").onclick = () => notify(null);
$("question-form").onsubmit = action(() => {
  const degrees = $("question-angle").disabled ? null : $("question-angle").valueAsNumber;
  return post("rig/answer", { id: Number($("question").dataset.id), degrees });
});
addEventListener("hashchange", navigate);
addEventListener("acted", refresh);
navigate();
repeat(refresh, 250);
repeat(async () => state && steps[stepName()].frame?.(state), 33);
