// Keeps the page in step with the server. Each step has `render(state)`, and may have `frame()` and `drop()`.
// The page holds only what its user has typed or chosen: all else is asked for again when the state's revision changes.

import { address, get, limits, post, repeat } from "./api.js";
import { $, action, notify, say } from "./dom.js";
import { dropped } from "./files.js";
import { keepFocus } from "./focus.js";
import * as capture from "./capture.js";
import * as dataset from "./dataset.js";
import * as importing from "./import.js";
import * as recognise from "./recognise.js";
import * as rig from "./rig.js";
import * as shape from "./shape.js";
import * as train from "./train.js";

const DOUBLE_CLICK_MS = 600; // a second click must not confirm the next pose before anyone has set it
const steps = { rig, capture, import: importing, dataset, train, shape, recognise };
const stepName = () => (Object.hasOwn(steps, location.hash.slice(1)) ? location.hash.slice(1) : "rig");
const endedJobs = new Set();
let state = null;
let unreachable = false;
let asked = 0;
let applied = 0;

function render() {
  if (!state) return;
  const running = Object.values(state.jobs).filter((job) => job.running);
  const share = (job) => (job.total ? ` ${Math.floor((100 * job.done) / job.total)}%` : "…");
  say($("activity"), running.map((job) => job.title + share(job)).join("  ·  "));
  renderQuestion(state.question);
  steps[stepName()].render(state);
  keepFocus();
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
  Object.assign(limits, state.limits);
  for (const job of Object.values(state.jobs).filter((job) => !job.running && !endedJobs.has(job.id))) {
    endedJobs.add(job.id);
    if (job.error && !first) notify(job.error);
  }
  render();
}

function navigate() {
  for (const name of Object.keys(steps)) $(`${name}-page`).hidden = name !== stepName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${stepName()}`;
  render();
}

const stop = action(() => post("rig/stop"));
$("stop").onclick = stop;
addEventListener("keydown", (event) => event.key === "Escape" && stop());
addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());
// The second half of a double click would act twice, or on whatever has taken the button's place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(#stop, [id^=jog-] *)")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
for (const button of document.querySelectorAll(".cancel")) button.onclick = action(() => post("cancel"));
for (const link of document.querySelectorAll(".board")) link.href = address("board");
$("notice-close").onclick = () => notify(null);
$("question-form").onsubmit = action(() => {
  const degrees = $("question-angle").disabled ? null : $("question-angle").valueAsNumber;
  return post("rig/answer", { id: Number($("question").dataset.id), degrees });
});
addEventListener("dragover", (event) => (event.preventDefault(), document.body.classList.add("dragging")));
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener(
  "drop",
  action(async (event) => {
    event.preventDefault(); // or the browser would leave the page for the file, and Stop with it
    document.body.classList.remove("dragging");
    const files = await dropped(event.dataTransfer);
    if (!files.length) return;
    const onePicture = files.length === 1 && files[0].file.type.startsWith("image/");
    if (!steps[stepName()].drop) location.hash = onePicture ? "recognise" : "import";
    await steps[stepName()].drop(files);
  }),
);
addEventListener("hashchange", navigate);
addEventListener("acted", refresh);
addEventListener("redraw", render);
addEventListener("input", render);
navigate();
repeat(refresh, 250);
repeat(async () => state && steps[stepName()].frame?.(state), 33);
