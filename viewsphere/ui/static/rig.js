// Preview, jog, lamps and the check.

import { address, post, showPicture } from "./api.js";
import { $, action, choice, degrees, fill, findings, plural, say } from "./dom.js";

const JOGS = { azimuth: [-45, -10, -1, 1, 10, 45], elevation: [-15, -5, -1, 1, 5, 15] };
const LEVELS = ["problem", "warning", "ok"];
const PREVIEW_MS = 100;

for (const [axis, steps] of Object.entries(JOGS)) {
  const label = (step) => `${step > 0 ? "+" : "−"}${Math.abs(step)}`;
  $(`jog-${axis}`).append(...steps.map((step) => choice(label(step), null, () => post("rig/jog", { [axis]: step }))));
}
$("rig-home").onclick = action(() => post("rig/home"));
$("rig-calibration").onsubmit = action(() => post("rig/calibrate", { square_mm: $("rig-square").valueAsNumber }));
$("rig-check").onclick = action(() => post("rig/check"));
for (const button of document.querySelectorAll(".rig-trouble button")) button.onclick = action(() => post("rig/connect"));

let previewed = 0;

export async function preview(image, rig) {
  if (!rig.info || performance.now() - previewed < PREVIEW_MS) return;
  previewed = performance.now();
  try {
    await showPicture(image, address("rig/preview"));
    image.parentElement.querySelector(".trouble").textContent = "";
  } catch (error) {
    image.removeAttribute("src"); // an old picture must not pass for a live one
    image.parentElement.querySelector(".trouble").textContent = error.message;
    throw error;
  }
}

export const frame = ({ rig }) => preview($("rig-preview"), rig);

export function renderTrouble(page, rig) {
  page.querySelector(".rig-trouble").hidden = !rig.error;
  say(page.querySelector(".rig-trouble p"), rig.error);
  page.querySelector(".stage img").classList.toggle("stale", !rig.info);
}

function verdictOf(check) {
  if (!check || check.running) return "";
  if (check.cancelled || check.error) return "Not complete: the check ended early, so the rig is not proven.";
  const count = (level) => check.findings.filter((found) => found.level === level).length;
  if (count("problem")) return `Not fit to capture: ${plural(count("problem"), "problem")}.`;
  return count("warning") ? `Fit to capture, with ${plural(count("warning"), "warning")}.` : "Fit to capture.";
}

function calibrationOf(calibration) {
  if (!calibration) return "Not calibrated: what it captures has no size in millimetres.";
  const [focal, distance] = [calibration.intrinsics.fx, Math.hypot(...calibration.pivot_mm)];
  return `Calibrated: focal length ${focal.toFixed(0)} pixels, ${distance.toFixed(0)} mm from the table's middle.`;
}

const worstFirst = (list = []) => LEVELS.flatMap((level) => list.filter((found) => found.level === level));

export function render({ rig, jobs }) {
  const { info, status } = rig;
  $("rig-name").textContent = rig.name + (info?.simulated && rig.name !== "simulated" ? " (simulated)" : "");
  renderTrouble($("rig-page"), rig);
  $("rig-controls").disabled = !status || rig.busy;
  const unhomed = !!status && !rig.busy && !info.by_hand && (status.azimuth === null || status.elevation === null);
  $("rig-unhomed").hidden = !unhomed;
  $("rig-home").className = unhomed ? "primary" : "quiet";
  for (const jog of document.querySelectorAll(".segments[id^=jog-] button")) jog.disabled = unhomed; // it would home first
  $("rig-check").disabled = $("rig-calibrate").disabled = rig.busy;
  $("rig-azimuth").textContent = degrees(status?.azimuth, 1);
  $("rig-elevation").textContent = degrees(status?.elevation, 1);
  $("rig-arm").hidden = !!info && !info.arm;
  $("rig-lighting").hidden = !info?.illuminations.length;
  const lamps = [null, ...(info?.illuminations ?? [])].map((name) => [name, name === status?.illumination]);
  fill($("rig-lamps"), lamps, ([illumination, lit]) =>
    choice(illumination ?? "Off", lit, () => post("rig/light", { illumination })),
  );
  $("check-hint").hidden = !!jobs.check;
  say($("check-verdict"), verdictOf(jobs.check));
  $("check-verdict").className = verdictOf(jobs.check).startsWith("Fit") ? "good" : "bad";
  findings($("findings"), worstFirst(jobs.check?.findings));
  say($("rig-calibrated"), info && calibrationOf(info.calibration));
  findings($("calibration-findings"), jobs.calibrate?.error ? [{ level: "problem", message: jobs.calibrate.error }] : worstFirst(jobs.calibrate?.findings));
}
