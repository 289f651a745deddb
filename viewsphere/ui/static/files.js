// Files that are chosen or dropped, as {path, file}. The path is relative, and keeps a dropped folder's layout.

import { limits, requireSize, upload } from "./api.js";
import { action, megabytes, redraw } from "./dom.js";

const PARCEL = { files: 100, bytes: 32 << 20 };
const isHidden = (name) => name.startsWith(".");

export function onChosen(input, take) {
  input.onchange = action(async () => {
    const files = [...input.files].map((file) => ({ path: file.name, file }));
    input.value = ""; // so that the same files can be chosen again
    if (files.length) await take(files);
  });
}

/** Call it before the drop event returns: the browser empties the list afterwards. */
export async function dropped(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const files = [];
  const add = (path, file) => {
    if (files.push({ path, file }) > limits.files) throw new Error(`That is more than ${limits.files} files. Drop fewer.`);
  };
  const walk = async (entry) => {
    if (entry.isFile) return add(entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends)));
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
      for (const inner of some) if (!isHidden(inner.name)) await walk(inner);
    }
  };
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await walk(entry);
    else add(file.name, file);
  }
  if (items.length && !files.length) throw new Error("That folder has no files in it.");
  return files;
}

/** How far `send` has come, and whether it is to give up. */
export const sending = { text: "", share: 0, cancelled: false };

/** A request for each small file would take far longer than importing it. */
function* parcelsOf(files) {
  let [parcel, bytes] = [[], 0];
  for (const each of files) {
    if (parcel.length === PARCEL.files || (parcel.length && bytes + each.file.size > PARCEL.bytes)) {
      yield parcel;
      [parcel, bytes] = [[], 0];
    }
    parcel.push(each);
    bytes += each.file.size;
  }
  if (parcel.length) yield parcel;
}

/** A parcel at a time, so that the page's other requests get through. Gives what names them to the server. */
export async function send(files) {
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  if (bytes > limits.batch) throw new Error(`These files are ${megabytes(bytes)}, and the most is ${megabytes(limits.batch)}.`);
  for (const { file } of files) requireSize(file, "file");
  const batch = crypto.randomUUID();
  let done = 0;
  try {
    for (const parcel of parcelsOf(files)) {
      Object.assign(sending, { text: `Sending file ${done + 1} of ${files.length}…`, share: done / files.length });
      redraw();
      const listing = JSON.stringify(parcel.map(({ path, file }) => [path.toWellFormed(), file.size]));
      const contents = parcel.map(({ file }) => file);
      await upload("upload", new Blob([listing, "\n", ...contents]), { batch }, contents);
      done += parcel.length;
      if (sending.cancelled) throw new Error("Sending was cancelled, and nothing was added.");
    }
  } finally {
    Object.assign(sending, { text: "", cancelled: false });
  }
  return { batch, files: files.length };
}
