// Boxes are [left, top, right, bottom] in pixels of the upright picture.

export const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);

export function iou(a, b) {
  const shared = area(a.map((value, i) => (i < 2 ? Math.max : Math.min)(value, b[i])));
  return shared / (area(a) + area(b) - shared);
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const ordered = ([a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];

/** By whole pixels, and no farther than the picture's edge. */
export function moved(box, shift, size) {
  const steps = shift.map((step, i) => clamp(Math.round(step), -box[i], size[i] - box[i + 2]));
  return box.map((value, i) => clamp(value + steps[i % 2], 0, size[i % 2]));
}
