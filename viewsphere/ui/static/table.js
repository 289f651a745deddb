// The plane that parts lie on, for the chosen camera.

import { post, requireSize, upload } from "./api.js";
import { $, action, say } from "./dom.js";
import { onChosen } from "./files.js";

let camera = null;
let watching = null; // the live job, which keeps the table that it began with
let report = {};

/** `chosen` is missing if the lens is unknown or the rig's, and `live` if nothing is watched. */
export function renderTable(chosen, live) {
  [camera, watching] = [chosen, live];
  $("table-controls").disabled = !camera;
  $("table-now").hidden = !live;
  $("table-forget").hidden = !camera?.table;
  const known = camera?.table ? `${report.name === camera.name ? report.summary : "Its table is known."} Measure again if the camera moves.` : "";
  say($("table-status"), camera ? known : "Calibrate a camera first, and choose its lens above.");
}

async function changed(request) {
  const { name } = camera;
  report = { name, ...(await request(name)) };
  if (watching) await post("live/start", { source: watching.source, lens: name });
}

function measure(file) {
  if (!$("table-form").reportValidity()) return;
  requireSize(file, "photograph");
  const sizes = { square: $("table-square").value, thickness: $("table-thickness").value || 0 };
  return changed((lens) => upload("cameras/table", file, { lens, ...sizes }));
}

/** The picture that Recognise shows. */
export function shownFrame(name) {
  const encoded = $("sight-picture").getAttribute("href")?.split(",")[1];
  if (!encoded) throw new Error("No frame has come yet. Wait until one is shown.");
  return new File([Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0))], name);
}

onChosen($("table-picture"), ([{ file }]) => measure(file));
$("table-form").onsubmit = (event) => event.preventDefault();
$("table-now").onclick = action(() => measure(shownFrame("frame.jpg")));
$("table-forget").onclick = action(() => changed((lens) => post("cameras/forget-table", { lens })));
