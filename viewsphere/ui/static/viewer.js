// A coloured mesh with frames on it, turned by dragging. It is drawn with a depth buffer of its own, which needs no
// graphics card and tells what a click has hit.

import { AXIS_COLOURS } from "./dom.js";
import { cross, dot, minus, unit } from "./poses.js";

const RADIANS_A_PIXEL = 0.01;
const CLICK_PIXELS = 5;
const KEYS = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] };

export class Viewer {
  #canvas;
  #mesh = null;
  #frames = [];
  #look = { azimuth: 0.5, elevation: 0.45 };
  #drawn = null; // the mesh as it was last rasterised

  /** `take` is given the point that was clicked, and the outward normal there. */
  constructor(canvas, take) {
    this.#canvas = canvas;
    let travelled = 0;
    canvas.onpointerdown = ({ pointerId }) => ((travelled = 0), canvas.setPointerCapture(pointerId));
    canvas.onpointermove = ({ pointerId, movementX, movementY }) => {
      if (!canvas.hasPointerCapture(pointerId)) return;
      travelled += Math.hypot(movementX, movementY);
      if (travelled >= CLICK_PIXELS) this.#turn(movementX, movementY);
    };
    canvas.onclick = ({ offsetX, offsetY }) => {
      const hit = travelled < CLICK_PIXELS && this.#drawn && this.#hit(Math.floor(offsetX), Math.floor(offsetY));
      if (hit) take(...hit);
    };
    canvas.onkeydown = (event) => KEYS[event.key] && (event.preventDefault(), this.#turn(...KEYS[event.key]));
  }

  /** `mesh` has flat lists of vertices, faces and colours. A frame is {name, rotation, translation_mm}. */
  show(mesh, frames) {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (mesh !== this.#mesh || width !== this.#canvas.width || height !== this.#canvas.height) this.#drawn = null;
    if (this.#drawn && JSON.stringify(frames) === JSON.stringify(this.#frames)) return;
    [this.#mesh, this.#frames] = [mesh, frames];
    Object.assign(this.#canvas, { width, height });
    this.#draw();
  }

  #turn(right, down) {
    this.#look.azimuth += right * RADIANS_A_PIXEL;
    this.#look.elevation = Math.min(Math.max(this.#look.elevation + down * RADIANS_A_PIXEL, -Math.PI / 2), Math.PI / 2);
    this.#drawn = null;
    this.#draw();
  }

  #draw() {
    if (!this.#mesh || !this.#canvas.width) return;
    const { picture, project, radius } = (this.#drawn ??= rasterise(this.#mesh, this.#look, this.#canvas));
    const pen = this.#canvas.getContext("2d");
    pen.putImageData(picture, 0, 0);
    Object.assign(pen, { lineCap: "round", lineJoin: "round", font: "600 13px system-ui, sans-serif", fillStyle: "#fff" });
    for (const { name, rotation, translation_mm: origin } of this.#frames) {
      const [x, y] = project(origin);
      const length = (name ? 0.25 : 0.6) * radius;
      AXIS_COLOURS.forEach((colour, axis) => {
        const [toX, toY] = project(origin.map((value, row) => value + length * rotation[row][axis]));
        for (const [strokeStyle, lineWidth] of [["#000a", 5], [colour, 2.5]]) {
          Object.assign(pen, { strokeStyle, lineWidth }).stroke(new Path2D(`M${x} ${y}L${toX} ${toY}`));
        }
      });
      Object.assign(pen, { strokeStyle: "#000", lineWidth: 4 }).strokeText(name, x + 8, y - 8);
      pen.fillText(name, x + 8, y - 8);
    }
  }

  /** The normal is that of a few pixels round the click, since a carved surface is rough. */
  #hit(x, y) {
    const { depths, unproject, towards } = this.#drawn;
    const at = (right, down) => {
      const depth = depths[(y + down) * this.#canvas.width + x + right];
      return depth < Infinity ? unproject(x + right + 0.5, y + down + 0.5, depth) : null;
    };
    const point = at(0, 0);
    if (!point) return null;
    const span = (right, down) => minus(at(right, down) ?? point, at(-right, -down) ?? point);
    return [point, unit(cross(span(0, 8), span(8, 0))) ?? towards];
  }
}

/** Orthographic, with z up, about the middle of the bounding box. */
function rasterise({ vertices, faces, colours }, { azimuth, elevation }, { width, height }) {
  const points = Array.from({ length: vertices.length / 3 }, (_, index) => vertices.slice(3 * index, 3 * index + 3));
  const middle = boundsOf(vertices).map(([low, high]) => (low + high) / 2);
  const radius = points.reduce((most, point) => Math.max(most, Math.hypot(...minus(point, middle))), 0);
  const scale = (0.46 * Math.min(width, height)) / radius;
  const right = [Math.cos(azimuth), -Math.sin(azimuth), 0];
  const away = [Math.sin(azimuth) * Math.cos(elevation), Math.cos(azimuth) * Math.cos(elevation), -Math.sin(elevation)];
  const down = cross(away, right);
  const project = (point) => {
    const offset = minus(point, middle);
    return [width / 2 + scale * dot(offset, right), height / 2 + scale * dot(offset, down), scale * dot(offset, away)];
  };
  const unproject = (x, y, depth) =>
    middle.map((value, axis) => value + ((x - width / 2) * right[axis] + (y - height / 2) * down[axis] + depth * away[axis]) / scale);

  const seen = points.map(project);
  const picture = new ImageData(width, height);
  const [pixels, depths] = [picture.data, new Float32Array(width * height).fill(Infinity)];
  for (let face = 0; face < faces.length; face += 3) {
    const [i, j, k] = [faces[face], faces[face + 1], faces[face + 2]];
    const [a, b, c] = [seen[i], seen[j], seen[k]];
    const normal = cross(minus(b, a), minus(c, a));
    const area = normal[2];
    const light = 0.6 + (0.45 * Math.abs(area)) / Math.hypot(...normal);
    for (let y = Math.floor(Math.min(a[1], b[1], c[1])), bottom = Math.max(a[1], b[1], c[1]); area && y < bottom; y++) {
      for (let x = Math.floor(Math.min(a[0], b[0], c[0])), end = Math.max(a[0], b[0], c[0]); x < end; x++) {
        const v = ((x + 0.5 - a[0]) * (c[1] - a[1]) - (y + 0.5 - a[1]) * (c[0] - a[0])) / area;
        const w = ((y + 0.5 - a[1]) * (b[0] - a[0]) - (x + 0.5 - a[0]) * (b[1] - a[1])) / area;
        const u = 1 - v - w;
        const depth = u * a[2] + v * b[2] + w * c[2];
        const at = y * width + x;
        if (u < 0 || v < 0 || w < 0 || depth >= depths[at]) continue;
        depths[at] = depth;
        for (let channel = 0; channel < 3; channel++) {
          pixels[4 * at + channel] = light * (u * colours[3 * i + channel] + v * colours[3 * j + channel] + w * colours[3 * k + channel]);
        }
        pixels[4 * at + 3] = 255;
      }
    }
  }
  return { picture, depths, project, unproject, radius, towards: away.map((value) => -value) };
}

/** The lowest and highest value along each axis. */
export function boundsOf(vertices) {
  const bounds = [0, 1, 2].map(() => [Infinity, -Infinity]);
  vertices.forEach((value, index) => (bounds[index % 3] = [Math.min(bounds[index % 3][0], value), Math.max(bounds[index % 3][1], value)]));
  return bounds;
}
