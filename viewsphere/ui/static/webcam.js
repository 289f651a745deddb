// A round of pictures from the browser's own camera.

import { element, redraw } from "./dom.js";

const MOST_PICTURES = 72;
const EVERY_MS = 400;
const SKETCH_SIDE = 48;
const CHANGED_LEVEL = 12;
const LEAST_CHANGED = 0.01; // of the sketch; a camera's noise changes less

export class Webcam {
  #video;
  #finishing = false;
  round = null; // the pictures so far, while one is recorded

  constructor(video) {
    this.#video = video;
  }

  get on() {
    return !!this.#video.srcObject;
  }

  get share() {
    return this.round.length / MOST_PICTURES;
  }

  async open() {
    this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1280 } } }).catch(({ message }) => {
      throw new Error(`The webcam cannot be opened (${message}). Allow it in the browser, and close what else uses it.`);
    });
    await this.#video.play();
  }

  close() {
    for (const track of this.#video.srcObject?.getTracks() ?? []) track.stop();
    this.#video.srcObject = null;
  }

  finish() {
    this.#finishing = true;
  }

  /** Pictures that differ from the one before, until there are enough or it is told to finish. None if it is closed. */
  async record() {
    const round = (this.round = []);
    this.#finishing = false;
    for (let last; this.on && !this.#finishing && round.length < MOST_PICTURES; ) {
      await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
      if (this.#video.readyState < HTMLMediaElement.HAVE_CURRENT_DATA) continue;
      const sketch = this.#frame(SKETCH_SIDE, SKETCH_SIDE).getImageData(0, 0, SKETCH_SIDE, SKETCH_SIDE).data;
      if (!last || sketch.filter((level, at) => Math.abs(level - last[at]) > CHANGED_LEVEL).length > LEAST_CHANGED * sketch.length) {
        const { canvas } = this.#frame(this.#video.videoWidth, this.#video.videoHeight);
        const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.95));
        const path = `${round.length + 1}.jpg`;
        round.push({ path, file: new File([blob], path) });
        last = sketch;
        redraw();
      }
    }
    this.round = null;
    return this.on ? round : [];
  }

  #frame(width, height) {
    const pen = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
    pen.imageSmoothingQuality = "high";
    pen.drawImage(this.#video, 0, 0, width, height);
    return pen;
  }
}
