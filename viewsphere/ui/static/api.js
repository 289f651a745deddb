// Talking to the server. Every request carries the token from the page's address.

import { megabytes, redraw } from "./dom.js";

const LONGEST_REST_MS = 1000;
const token = new URLSearchParams(location.search).get("token") ?? "";

export function address(path, query = {}) {
  return `/api/${path}?${new URLSearchParams({ ...query, token })}`;
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("viewsphere does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) {
    const problem = await response.json().catch(() => ({ error: response.statusText }));
    throw new Error(problem.error);
  }
  return response;
}

export async function get(path, query) {
  return (await request(address(path, query))).json();
}

export async function post(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(address(path), options)).json();
}

/** The server's, as the state last gave them. */
export const limits = {};

export function requireSize(file, kind) {
  if (file.size > limits[kind]) throw new Error(`${file.name} is ${megabytes(file.size)}, and the most is ${megabytes(limits[kind])}.`);
}

/** `body` is made of `files`. A browser does not say which of them it could not read, so they are tried then. */
export async function upload(path, body, query, files = [body]) {
  try {
    return await (await request(address(path, query), { method: "POST", body })).json();
  } catch (error) {
    for (const file of files) {
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} cannot be read. Choose a file that is there, and not a folder.`);
      });
    }
    throw error;
  }
}

/**
 * A question to the server whose answer the page shows. Call it whenever the page is drawn: it gives what is known
 * for these parameters, and asks again if they or the `version` have changed. `current` is false until then.
 */
export function query(path) {
  let held = {};
  let asking = false;
  return (parameters, ...version) => {
    const [key, at] = [JSON.stringify(parameters), JSON.stringify(version)];
    const current = key === held.key && at === held.at;
    if (!current && !asking) {
      asking = true;
      const started = performance.now();
      get(path, parameters)
        .then((answer) => ({ answer }), (error) => ({ error: error.message }))
        .then((outcome) => {
          held = { key, at, ...outcome };
          redraw();
          // A rest, so that a slow question about a growing dataset leaves time for the capture.
          setTimeout(() => ((asking = false), redraw()), Math.min(performance.now() - started, LONGEST_REST_MS));
        });
    }
    return key === held.key ? { ...held, current } : {};
  };
}

/** Run `step` again and again, one at a time, so that a slow server is never flooded. A hidden tab rests. */
export async function repeat(step, periodMs) {
  for (;;) {
    const started = performance.now();
    const failed = document.hidden || (await step().then(() => false, () => true));
    await new Promise((resolve) => setTimeout(resolve, failed ? 500 : started + periodMs - performance.now()));
  }
}

/** Load a picture, and only then show it, so that nothing flickers. */
export async function showPicture(image, url) {
  const picture = URL.createObjectURL(await (await request(url)).blob());
  const before = image.src;
  image.src = picture;
  await image.decode().finally(() => URL.revokeObjectURL(before));
}
