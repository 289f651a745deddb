// An object's outlines at a glance, and mending them with a mark in one view.

import { address, post, query } from "./api.js";
import { $, action, choice, degrees, element, fill, plural, say } from "./dom.js";
import { Marking } from "./marking.js";

const outlinesOf = query("outlines");
let shown = {};
let mending = false;

const marking = new Marking($("spin-marks"), (mark) => {
  mending = false;
  action(() => post("outlines", { object: shown.object, view: shown.view.id, ...mark }))();
});

function statusOf({ shown: sheet, plain, lacking, left_out: leftOut, given }, views) {
  const sentences = [
    given && "Outlines that came with the views are never replaced.",
    plain && "Outlines are taken from the plain backdrop.",
    lacking && `Not yet outlined: ${plural(lacking, "view")}. Training does that, or press Find.`,
    leftOut.length && `Left out, with no sound outline: ${plural(leftOut.length, "view")}.`,
  ];
  const some = sheet.length < views ? ` ${sheet.length} of its ${plural(views, "view")} are shown.` : "";
  return (sentences.filter(Boolean).join(" ") || "Every view is outlined.") + some;
}

/** Gives the address of a view's picture, with its outline if those are shown. `look` turns to a view. */
export function renderOutlines(object, views, view, look, { revision, occupied, jobs }) {
  const on = $("spin-outline").checked;
  const { answer: outlines, error } = on ? outlinesOf({ object }, revision) : {};
  const running = !!jobs.outline?.running;
  const mendable = !!outlines && outlines.given < views.length;
  const outline = !on ? "" : outlines?.plain ? "plain" : "stored";
  const pictureOf = ({ id, mask_file: file }, more) => address("dataset/picture", { view: id, outline, file, ...more });
  if (!mendable || occupied || object !== shown.object) mending = false;
  shown = { object, view };

  const opening = on && $("outlines").hidden;
  $("outlines").hidden = !on;
  if (opening) $("outlines").scrollIntoView({ block: "nearest" });
  const progress = running && `${jobs.outline.title}: ${jobs.outline.done} of ${jobs.outline.total || "…"}.`;
  say($("outlines-status"), progress || error || (outlines ? statusOf(outlines, views.length) : "Looking…"));
  $("outlines-mend").hidden = !mendable;
  $("outlines-mend").ariaPressed = mending;
  say($("outlines-find"), mendable && (outlines.lacking ? "Find" : "Find anew"));
  $("outlines-find").value = outlines?.lacking ? "" : "again";
  $("outlines-mend").disabled = $("outlines-find").disabled = occupied;
  $("outlines-cancel").hidden = !running;
  $("spin-hint").textContent = mending ? "Click the object, or drag a box round it" : "Drag to spin";
  marking.offer(mending && [view.width, view.height]);
  const byId = new Map(views.map((each) => [each.id, each]));
  const sheet = (outlines?.shown ?? []).filter((id) => byId.has(id)).map((id) => byId.get(id));
  fill($("outlines-sheet"), sheet.map((each) => [each, pictureOf(each, { side: 160, close: true }), outlines.left_out.includes(each.id)]), ([each, src, leftOut]) => {
    const button = choice("", null, () => (look(each), $("spin").scrollIntoView({ block: "nearest" })));
    const alt = `Azimuth ${degrees(each.azimuth)}, elevation ${degrees(each.elevation)}${leftOut ? ", left out" : ""}`;
    button.append(element("img", { src, alt, title: alt, loading: "lazy" }));
    button.classList.toggle("left-out", leftOut);
    return button;
  });
  return pictureOf(view);
}

$("outlines-mend").onclick = action(() => {
  mending = !mending;
  $("spin").scrollIntoView({ block: "nearest" });
});
$("outlines-find").onclick = action(() => post("outlines", { object: shown.object, again: !!$("outlines-find").value }));
