// A round of pictures from the browser's own camera, and the server's running estimate of the turn.

import { upload } from "./api.js";
import { element, redraw } from "./dom.js";

const MOST_PICTURES = 120;
const EVERY_MS = 300;
const [LEAST_DEGREES, LONGEST_MS] = [4, 2000]; // a slow turn must not use up the pictures, nor a poor estimate lose any side
const [FOLLOW_MS, FOLLOWED_SIDE, MOST_QUEUED] = [125, 480, 24];
const SKETCH_SIDE = 48;
const CHANGED_LEVEL = 12;
const LEAST_CHANGED = 0.01; // of the sketch; a camera's noise changes less

const rest = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const jpegOf = ({ canvas }, quality) => new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", quality));

export class Webcam {
  #video;
  #finishing = false;
  #queued = 0; // frames that the estimate has yet to take in
  round = null; // promises of the pictures so far, while one is recorded
  shown = null; // the estimate for that round

  constructor(video) {
    this.#video = video;
  }

  get on() {
    return !!this.#video.srcObject;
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
  async record(object) {
    const round = (this.round = []);
    [this.#finishing, this.shown] = [false, { state: "waiting", directions: [], path: 0, round: 0 }];
    this.#follow(round, object);
    for (let last, paced = rest(EVERY_MS); this.on && !this.#finishing && round.length < MOST_PICTURES; ) {
      await paced;
      paced = rest(EVERY_MS);
      const { state, rough, path } = this.shown;
      const slow = last && state === "following" && !rough && this.#queued <= 1 && path - last.path < LEAST_DEGREES;
      if (!this.#playing || (slow && performance.now() - last.time < LONGEST_MS)) continue;
      const sketch = this.#frame(SKETCH_SIDE, SKETCH_SIDE).getImageData(0, 0, SKETCH_SIDE, SKETCH_SIDE).data;
      if (!last || sketch.filter((level, at) => Math.abs(level - last.sketch[at]) > CHANGED_LEVEL).length > LEAST_CHANGED * sketch.length) {
        const name = `${round.length + 1}.jpg`;
        // A busy browser puts off the encoding, and the next picture must not wait for it.
        const encoding = jpegOf(this.#frame(this.#video.videoWidth, this.#video.videoHeight), 0.95);
        round.push(encoding.then((blob) => ({ path: name, file: new File([blob], name) })));
        last = { sketch, path, time: performance.now() };
        redraw();
      }
    }
    const pictures = await Promise.all(round);
    this.round = null;
    return this.on ? pictures : [];
  }

  /** Beside the recording, which neither waits for it nor fails with it. Frames queue, so that a pause loses no turn. */
  async #follow(round, object) {
    const query = { object, round: crypto.randomUUID() };
    const answer = async (frame) => {
      if (this.round !== round) return;
      const shown = await upload("showing", await frame, query).catch(({ message }) => ({ ...this.shown, state: "failed", message }));
      if (this.round !== round) return;
      [this.shown, this.#queued] = [shown, this.#queued - 1];
      redraw();
    };
    this.#queued = 0;
    for (let queue = Promise.resolve(); this.round === round; await rest(FOLLOW_MS)) {
      if (this.#queued >= MOST_QUEUED) this.shown = { ...this.shown, state: "late" };
      else if (this.#playing) {
        const { videoWidth: width, videoHeight: height } = this.#video;
        const frame = jpegOf(this.#frame(...[width, height].map((side) => Math.round((side * FOLLOWED_SIDE) / Math.max(width, height)))), 0.9);
        this.#queued++;
        queue = queue.then(() => answer(frame));
      }
    }
  }

  get #playing() {
    return this.#video.readyState >= HTMLMediaElement.HAVE_CURRENT_DATA;
  }

  #frame(width, height) {
    const pen = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
    pen.imageSmoothingQuality = "high";
    pen.drawImage(this.#video, 0, 0, width, height);
    return pen;
  }
}
