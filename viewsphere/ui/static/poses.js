// Vectors, and poses as six numbers: x, y and z, then roll, pitch and yaw in degrees about the fixed x, y and z.

const RADIANS = Math.PI / 180;

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const unit = (a) => (Math.hypot(...a) ? a.map((value) => value / Math.hypot(...a)) : null);

export function poseOf(numbers) {
  const [[cr, sr], [cp, sp], [cy, sy]] = numbers.slice(3).map((angle) => [Math.cos(angle * RADIANS), Math.sin(angle * RADIANS)]);
  const rotation = [
    [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
    [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
    [-sp, cp * sr, cp * cr],
  ];
  return { rotation, translation_mm: numbers.slice(0, 3) };
}

export function numbersOf({ rotation: [x, y, z], translation_mm: place }) {
  const level = Math.hypot(x[0], y[0]);
  // Pitched by a right angle, roll and yaw turn about one line, and the roll takes it all.
  const [roll, yaw] = level < 1e-4 ? [Math.atan2(-y[2], y[1]), 0] : [Math.atan2(z[1], z[2]), Math.atan2(y[0], x[0])];
  return [...place, ...[roll, Math.atan2(-z[0], level), yaw].map((angle) => angle / RADIANS)];
}

/** At a point of a surface, with z into it, as a gripper comes. */
export function approaching(point, [x, y, z]) {
  const up = z > 0 ? -1 : 1;
  return [...point, Math.atan2(y, up * Math.hypot(x, z)) / RADIANS, Math.atan2(-up * x, -up * z) / RADIANS, 0];
}
