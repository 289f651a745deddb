// Files that are chosen or dropped, as {path, file}. The path is relative, and keeps a dropped folder's layout.

import { limits } from "./api.js";
import { action } from "./dom.js";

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
