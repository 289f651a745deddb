// Small helpers for the page. Text only ever enters it as text nodes and attribute values, never as markup.

export const AXIS_COLOURS = ["#ff5a5a", "#4ee06a", "#4d9bff"];

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS($("sight").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const shown = new WeakMap();

/** Rebuild a container only when its data has changed, so that focus and clicks in progress survive. */
export function fill(container, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(container) === key) return;
  shown.set(container, key);
  container.replaceChildren(...data.flatMap(build));
}

export function facts(list, pairs) {
  fill(list, pairs, ([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
}

export const redraw = () => dispatchEvent(new Event("redraw"));

/** Set an element's text, and hide it while there is none. An unchanged status is not read out again. */
export function say(target, text) {
  if (target.textContent !== (text || "")) target.textContent = text || "";
  target.hidden = !text;
}

export function options(select, pairs) {
  const chosen = select.value;
  fill(select, pairs, ([value, label]) => element("option", { value }, label));
  if (pairs.some(([value]) => value === chosen)) choose(select, chosen);
}

/** Setting even the same value would move the highlight in a list that is open. */
export function choose(select, value) {
  if (select.value !== value) select.value = value;
}

export function findings(list, items) {
  fill(list, items, ({ level = "warning", topic, message }) =>
    element("li", { className: level }, element("span", {}, topic ? element("b", {}, topic) : "", message)),
  );
}

export function notify(message) {
  $("notice-text").textContent = message ?? "";
  $("notice").hidden = !message;
}

/** An event handler that shows its failure, and has the page brought up to date. */
export function action(work) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    notify(null);
    try {
      await work(event);
    } catch (error) {
      notify(error.message);
    }
    dispatchEvent(new Event("acted"));
  };
}

export function choice(label, pressed, work) {
  return element("button", { type: "button", ariaPressed: pressed, onclick: action(work) }, label);
}

export const degrees = (angle, digits = 0) => (angle == null ? "…" : `${(+angle.toFixed(digits)).toFixed(digits)}°`);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const megabytes = (bytes) => `${Math.ceil(bytes / 2 ** 20).toLocaleString("en")} MB`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
