// Pointing and choosing on a canvas, with a mouse or a finger. A finger cannot hover, so its first
// tap on a thing points at it, and a second one chooses it.

/**
 * @template T
 * @param {HTMLElement} canvas
 * @param {object} handlers
 * @param {(event: MouseEvent) => T | undefined} handlers.find what is under the pointer
 * @param {(thing: T | undefined, x: number, y: number) => void} handlers.point
 * @param {(thing: T) => void} handlers.choose
 */
export function followPointer(canvas, { find, point, choose }) {
  let isTouch = false;
  /** @type {T | undefined} */
  let tapped;
  canvas.addEventListener("pointerdown", (event) => (isTouch = event.pointerType === "touch"));
  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch") point(find(event), event.clientX, event.clientY);
  });
  canvas.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") point(undefined, 0, 0);
  });
  canvas.addEventListener("click", (event) => {
    const thing = find(event);
    if (isTouch && thing !== tapped) return point((tapped = thing), event.clientX, event.clientY);
    tapped = undefined;
    if (thing) choose(thing);
  });
  addEventListener("pointerdown", (event) => {
    if (tapped && event.target !== canvas) point((tapped = undefined), 0, 0);
  });
}
