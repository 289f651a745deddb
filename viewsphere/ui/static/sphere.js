// The view sphere from above: the pole in the middle, level views on the rim, azimuth 0 at the bottom.

const RADIANS = Math.PI / 180;
const SIDES = { 0: "front", 90: "left", 180: "back", 270: "right" };

export function unseenOf(sides) {
  return sides.length ? `Not yet seen: the ${sides.join(", ")}. To recognise it from there, lay it another way and go on.` : "Every side has been seen.";
}

/** A job's notes as findings, without that on unseen sides: `unseenOf` tells those as they are now. */
export const asNotes = (notes) => notes.filter((note) => !note.startsWith("Not yet seen")).map((message) => ({ message }));

export class Sphere {
  #canvas;
  #dots = [];
  #here = null;
  #unseen = [];
  #lowest = 0;

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Dots are {azimuth, elevation, kind}; a kind is the name of a colour in the style sheet. Later ones lie on top. */
  show(dots, here = null, unseen = []) {
    if (JSON.stringify([dots, here, unseen]) === JSON.stringify([this.#dots, this.#here, this.#unseen])) return;
    [this.#dots, this.#here, this.#unseen] = [dots, here, unseen];
    this.#lowest = dots.reduce((lowest, dot) => Math.min(lowest, dot.elevation), 0);
    this.#draw();
  }

  /** The pose under a pointer event. */
  poseAt(event) {
    const middle = this.#canvas.clientWidth / 2;
    const [x, y] = [event.offsetX - middle, event.offsetY - middle];
    const elevation = 90 - ((90 - this.#lowest) * Math.hypot(x, y)) / this.#radius(this.#lowest);
    return { azimuth: Math.atan2(-x, y) / RADIANS, elevation };
  }

  #radius(elevation) {
    return ((this.#canvas.clientWidth / 2 - 36) * (90 - elevation)) / (90 - this.#lowest);
  }

  #place(azimuth, radius) {
    return [-radius * Math.sin(azimuth * RADIANS), radius * Math.cos(azimuth * RADIANS)];
  }

  #draw() {
    const side = this.#canvas.clientWidth;
    if (!side) return;
    this.#canvas.width = this.#canvas.height = side * devicePixelRatio;
    const pen = this.#canvas.getContext("2d");
    const style = getComputedStyle(this.#canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const circle = (x, y, radius) => {
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(side / 2, side / 2);

    const rim = this.#radius(this.#lowest);
    pen.fillStyle = pen.createRadialGradient(-0.3 * rim, -0.35 * rim, 0, 0, 0, rim);
    pen.fillStyle.addColorStop(0, "#2a374b");
    pen.fillStyle.addColorStop(1, "#10151d");
    circle(0, 0, rim);
    pen.fill();
    pen.font = "11px system-ui, sans-serif";
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    for (const elevation of [0, 30, 60]) circle(0, 0, this.#radius(elevation));
    for (let azimuth = 0; azimuth < 360; azimuth += 45) {
      pen.moveTo(0, 0);
      pen.lineTo(...this.#place(azimuth, rim));
      const [x, y] = this.#place(azimuth, rim + 23);
      const name = SIDES[azimuth];
      pen.fillStyle = colour(this.#unseen.includes(name) ? "gap" : "soft");
      pen.fillText(`${azimuth}°`, x, name ? y - 6 : y);
      if (name) pen.fillText(name, x, y + 6);
    }
    pen.strokeStyle = "#ffffff1c";
    pen.stroke();

    const size = Math.max(1.2, Math.min(rim / 34, (0.5 * rim) / Math.sqrt(this.#dots.length + 1)));
    for (const [kind, dots] of Map.groupBy(this.#dots, (dot) => dot.kind)) {
      const radius = { planned: 0.6 * size, taken: size, provisional: size }[kind] ?? Math.max(size, 4);
      pen.beginPath();
      for (const dot of dots) circle(...this.#place(dot.azimuth, this.#radius(Math.min(dot.elevation, 90))), radius);
      pen.fillStyle = pen.strokeStyle = colour(kind);
      if (kind === "provisional") pen.stroke();
      else pen.fill();
    }
    if (this.#here?.azimuth != null && this.#here.elevation != null) {
      pen.beginPath();
      circle(...this.#place(this.#here.azimuth, this.#radius(Math.min(this.#here.elevation, 90))), size + 5);
      pen.strokeStyle = colour("here");
      pen.lineWidth = 2;
      pen.stroke();
    }
  }
}
