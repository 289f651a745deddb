// Saying which thing in a picture is meant: a click on it, or a box dragged round it.

import { shape } from "./dom.js";

const CLICK_PIXELS = 6; // of the screen; a shorter drag is a click

/** `svg` lies over the picture. `take` is given {point} or {box}, in the picture's own pixels. */
export class Marking {
  #svg;
  #size = [1, 1];

  constructor(svg, take) {
    this.#svg = svg;
    let start = null;
    const markAt = (event) => {
      const [from, to] = [start, event].map((each) => this.#pixelAt(each));
      if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < CLICK_PIXELS) return { point: to };
      return { box: [Math.min(from[0], to[0]), Math.min(from[1], to[1]), Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1])] };
    };
    svg.onpointerdown = (event) => {
      event.stopPropagation();
      svg.setPointerCapture((start = event).pointerId);
    };
    svg.onpointermove = (event) => svg.hasPointerCapture(event.pointerId) && this.draw(markAt(event));
    svg.onpointerup = (event) => svg.hasPointerCapture(event.pointerId) && take(markAt(event));
  }

  /** With the picture's width and height, marks are taken; without, none is shown or taken. */
  offer(size) {
    this.#svg.toggleAttribute("hidden", !size);
    if (!size) return this.draw({});
    this.#size = size;
    this.#svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  }

  draw({ point, box }) {
    const [x, y, width, height] = box ?? point ?? [];
    const marks = box ? [shape("rect", { x, y, width, height })] : point ? [shape("circle", { cx: x, cy: y, r: "1.5%" })] : [];
    this.#svg.replaceChildren(...marks);
  }

  #pixelAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return [x, y].map((value, axis) => Math.min(Math.max(Math.round(value), 0), this.#size[axis] - 1));
  }
}
