// Teaching from photographs, a video or a mesh, or from rounds before a webcam.

import { post, query } from "./api.js";
import { $, action, findings, megabytes, plural, say } from "./dom.js";
import { onChosen, send, sending } from "./files.js";
import { Marking } from "./marking.js";
import { adviceOf, dotsOf } from "./showing.js";
import { Sphere, asNotes, unseenOf } from "./sphere.js";
import { Webcam } from "./webcam.js";

const MESH = /\.(3mf|dae|glb|gltf|obj|off|ply|stl)$/i;
const SHOWABLE = /^image\/(jpeg|png|webp|avif|bmp)$/;
const sphere = new Sphere($("import-sphere"));
const viewsOf = query("dataset/views");
const webcam = new Webcam($("import-video"));
const marking = new Marking($("import-marks"), (mark) => marking.draw((chosen.mark = mark)));
let chosen = { files: [] };
let inUse = false;
let suggested = ""; // the name that earlier files gave, which is not that of the next ones
let imported = null; // the job that has the chosen files
let estimated = null; // the job whose poses will replace the webcam's estimate

export async function drop(files) {
  webcam.close();
  const mesh = files.find(({ path }) => MESH.test(path));
  const pictures = files.filter(({ file }) => SHOWABLE.test(file.type));
  const first = mesh ? null : pictures.toSorted((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }))[0];
  choose({ files, mesh, first });
  const [top, ...inner] = (mesh ?? files[0]).path.split("/");
  if (["", suggested].includes($("import-object").value) && (inner.length || mesh || files.length === 1)) {
    $("import-object").value = suggested = inner.length ? top : top.replace(/\.\w+$/, "");
  }
}

function choose(choice) {
  [chosen, imported] = [choice, null];
  marking.draw({});
  URL.revokeObjectURL($("import-picture").src);
  if (choice.first) $("import-picture").src = URL.createObjectURL(choice.first.file);
  else $("import-picture").removeAttribute("src");
}

function statusOf(job) {
  if (webcam.round) return `${plural(webcam.round.length, "picture")} so far.`;
  if (sending.text) return sending.text;
  if (!job) return "";
  if (job.running) return `${job.title}…`;
  if (!job.result) return job.error ?? "The import was cancelled.";
  const { added, already_there: there, objects } = job.result;
  return `Added ${plural(added, "view")} of ${objects.join(", ")}.${there ? ` ${there} were there already.` : ""}`;
}

export function render({ jobs, revision, occupied }) {
  const object = $("import-object").value.trim();
  if (jobs.import?.id === imported && jobs.import.result) {
    choose({ files: [] });
    $("import-length").value = $("import-unit").value = ""; // they were this object's, and not the next one's
  }
  const { answer: stored } = object ? viewsOf({ object }, revision) : {};
  // A report that is of another name, or of views that were removed since, is no longer so.
  const outlived = jobs.import?.result && !occupied && stored?.views.length === 0 && jobs.import.result.objects.includes(object);
  const job = jobs.import?.running || (jobs.import?.object === object.normalize() && !outlived) ? jobs.import : null;
  const busy = occupied || !!sending.text;
  inUse = !!stored?.views.length;

  const bytes = chosen.files.reduce((sum, { file }) => sum + file.size, 0);
  const files = chosen.files.length === 1 ? chosen.files[0].path : plural(chosen.files.length, "file");
  say($("import-files"), chosen.files.length && `${files}, ${megabytes(bytes)}`);
  const adding = chosen.mesh ? "Another mesh needs another name" : "Other photographs or another video add it lying another way";
  say($("import-in-use"), inUse && !busy && `“${object}” has ${plural(stored.views.length, "view")}. ${adding}; the same files correct it.`);
  $("import-settings").disabled = busy;
  $("import-settings").hidden = !!webcam.round; // so that a narrow screen has room for the picture and the sphere
  $("import-measuring").hidden = !chosen.mesh;
  $("import-length").disabled = !!chosen.mesh && !!$("import-unit").value;
  const verb = webcam.round ? "Finish the round" : webcam.on ? "Record a round" : !inUse ? "Import" : chosen.mesh ? "Import it again" : "Add to it";
  $("import-start").textContent = verb;
  $("import-start").disabled = busy || !(webcam.on || chosen.files.length);
  $("import-cancel").hidden = !(job?.running || webcam.round || sending.text);
  $("import-webcam").textContent = webcam.on ? "Close the webcam" : "Use a webcam";
  $("import-progress").value = webcam.round ? webcam.shown.round / 360 : sending.text ? sending.share : job?.running ? job.done / (job.total || 1) : 0;
  say($("import-status"), statusOf(job));
  findings($("import-notes"), asNotes((!webcam.round && !sending.text && job?.result?.notes) || []));

  const { naturalWidth: width, naturalHeight: height } = $("import-picture");
  marking.offer(chosen.first && width && [width, height]);
  $("import-hint").hidden = !chosen.first;
  $("import-video").hidden = !webcam.on;
  $("import-empty").hidden = webcam.on || !!chosen.first;
  renderSphere(stored, jobs.import);
}

function renderSphere(stored, job) {
  if (estimated !== null && job?.id >= estimated && !job.running) webcam.shown = estimated = null;
  const { shown, round } = webcam;
  const [brief, advice] = round ? adviceOf(shown, inUse) : [];
  const unseen = !shown?.directions.length ? stored?.unseen : (shown.tied || !inUse) && shown.unseen;
  sphere.show(dotsOf(stored?.views ?? [], shown), round && shown.state === "following" ? shown.here : null, unseen || []);
  $("import-legend").hidden = !shown;
  say($("import-advice"), brief);
  say($("import-unseen"), advice ?? (shown ? "Rings are estimates. The poses that the import finds will replace them." : inUse && unseenOf(stored.unseen)));
}

async function start(object, files) {
  if (!files.length) return null;
  const size = chosen.mesh && $("import-unit").value ? { unit: $("import-unit").value } : { length: $("import-length").valueAsNumber || null };
  const mark = chosen.mark ? { ...chosen.mark, picture: chosen.first.file.name } : {};
  return (imported = (await post("import", { object, add: inUse, ...size, ...mark, ...(await send(files)) })).id);
}

async function record(object) {
  try {
    estimated = await start(object, await webcam.record(object));
  } finally {
    if (estimated === null) webcam.shown = null;
  }
}

$("import-form").onsubmit = action(() => {
  const object = $("import-object").value;
  return webcam.round ? webcam.finish() : webcam.on ? record(object) : start(object, chosen.files);
});
$("import-cancel").onclick = action(() => (webcam.round ? webcam.close() : sending.text ? (sending.cancelled = true) : post("cancel")));
$("import-webcam").onclick = action(() => (webcam.on ? webcam.close() : (choose({ files: [] }), webcam.open())));
addEventListener("hashchange", () => location.hash === "#import" || webcam.close());
onChosen($("import-choose"), drop);
