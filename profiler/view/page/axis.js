// The time axis of the timeline and of the flame chart.

export const AXIS_HEIGHT = 15;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour
 * @param {{start: number, end: number}} times in nanoseconds, at the two edges
 * @param {number} width
 * @param {number} y
 */
export function drawAxis(context, colour, { start, end }, width, y) {
  const least = ((end - start) * 90) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  context.save();
  context.font = context.font.replace("12px", "10px");
  context.fillStyle = colour;
  for (let tick = Math.ceil(start / step); tick * step < end; tick++) {
    const time = tick * step;
    const x = Math.round(((time - start) * width) / (end - start));
    const text = end <= 1e9 ? `${time / 1e6} ms` : `${time / 1e9} s`;
    context.fillRect(x, y, 1, 5);
    if (x + 45 < width) context.fillText(text, x + 4, y + 12);
  }
  context.restore();
}
