// Where an inspecting model sees a defect. The browser smooths the grid as it enlarges it.

// A score of 1 is the threshold. The colour fades in as amber below it, and is red above.
const [FAINT, STRONG] = [0.8, 1.3];
const MOST_OPAQUE = 115;

export function drawHeatmap(canvas, rows) {
  canvas.width = rows[0].length;
  canvas.height = rows.length;
  const image = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((score, index) => {
    const heat = Math.min(Math.max((score - FAINT) / (STRONG - FAINT), 0), 1);
    image.data.set([255, 200 * (1 - heat), 0, MOST_OPAQUE * heat], 4 * index);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
