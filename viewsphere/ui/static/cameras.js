// Choosing the lens that pictures were taken with, and calibrating a new one.

import { post, query } from "./api.js";
import { $, action, choose, findings, options, plural, say } from "./dom.js";
import { onChosen, send, sending } from "./files.js";
import { renderTable, shownFrame } from "./table.js";

const RIG = "/rig";
const camerasOf = query("cameras");
let files = [];
let watched = null; // the live job that frames are kept from
let started = null; // the job whose camera is to be chosen once it is there

export function renderCameras({ rig, jobs, revision, occupied }, live) {
  const cameras = camerasOf({}, revision).answer?.cameras ?? [];
  const own = rig.info?.calibration ? [[RIG, "The rig's camera"]] : [];
  options($("lens"), [["", "Unknown: no millimetres"], ...own, ...cameras.map(({ name, table }) => [name, table ? `${name}, with its table` : name])]);
  const job = jobs.camera;
  if (job?.id === started && job.result) files = [];
  if (job?.id === started && job.result && cameras.some(({ name }) => name === job.name) && !live) {
    choose($("lens"), job.name);
    started = null;
  }
  if (live && jobs.live.id !== watched) [watched, files] = [jobs.live.id, []]; // it may be another camera
  if (live) choose($("lens"), jobs.live.lens);
  $("lens").disabled = live;
  renderTable(cameras.find(({ name }) => name === $("lens").value), live && jobs.live);
  $("camera-keep").hidden = !live;
  $("camera-start").disabled = !files.length || occupied || !!sending.text;
  const chosen = files.length && `${plural(files.length, "file")} to calibrate from.`;
  say($("camera-status"), sending.text || (job?.running ? `${job.title}…` : [job?.error, chosen].filter(Boolean).join(" ")));
  findings($("camera-notes"), (job?.result?.notes ?? []).map((message) => ({ level: "ok", message })));
}

onChosen($("camera-files"), (chosen) => (files = chosen));
$("camera-keep").onclick = action(() => {
  const path = `frame ${files.length + 1}.jpg`;
  files.push({ path, file: shownFrame(path) });
});
$("camera-form").onsubmit = action(async () => {
  started = (await post("cameras", { name: $("camera-name").value, ...(await send(files)) })).id;
});
