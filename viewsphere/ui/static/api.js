// Talking to the server. Every request carries the token from the page's address.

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

export async function upload(path, file) {
  return (await request(address(path, { name: file.name }), { method: "POST", body: file })).json();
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
