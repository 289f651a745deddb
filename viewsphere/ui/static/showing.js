// What the running estimate of a webcam's round says, as dots on the view sphere and in words.

const WHOLE_ROUND = 340;
const BY_EYE = "Pictures are still taken, so you can go all the way round by eye.";

/** With stored views that the round is not yet tied to, it is drawn alone: its axes are not theirs. */
export function dotsOf(stored, shown) {
  const marked = (kind, poses) => poses.map(({ azimuth, elevation }) => ({ azimuth, elevation, kind }));
  const alone = shown?.directions.length && !shown.tied;
  return [...marked("taken", alone ? [] : stored), ...marked("provisional", shown?.directions ?? [])];
}

/** A few words to lie over the picture, and the whole of it. */
export function adviceOf({ state, rough, round, tied, unseen, message }, hasViews) {
  if (state === "waiting") return ["Turn it slowly", "Turn it slowly, or carry the camera round it. Its sides appear here once its turn can be followed, which takes print or texture."];
  if (state === "lost") return ["Lost: turn it back", `The turn is lost. Bring it back slowly to a side that it has shown. ${BY_EYE}`];
  if (state !== "following") return ["Not followed", `${message ?? "The estimate is behind."} ${BY_EYE}`];
  if (rough) return ["Only a rough estimate", `It has shown too little print or texture, so the rings may be far off. ${BY_EYE}`];
  const alone = hasViews && !tied;
  const sides = alone ? "This round is drawn alone until it shows a side that is stored." : unseen.length ? `Still to show: the ${unseen.join(", ")}.` : "No side is missing.";
  if (round < WHOLE_ROUND) return ["Keep turning", `About ${10 * Math.round(round / 10)}° of the way round. ${sides}`];
  return ["All the way round", `It seems to have gone all the way round. ${sides} Finish the round${!alone && unseen.length ? ", and then lay it another way" : ""}.`];
}
