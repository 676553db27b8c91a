// The estimated accuracy with its interval, and the share of items that changed group,
// against the number of answers.

import { html, percent, svg } from "./elements.js";

const WIDTH = 320;
const HEIGHT = 150;
const MARGIN = { left: 38, right: 14, top: 8, bottom: 22 };

export function chartElements(checkpoints) {
  const estimated = checkpoints.filter((point) => point.accuracy !== null);
  const compared = checkpoints.filter((point) => point.moved !== null);
  if (estimated.length + compared.length === 0) {
    return [];
  }
  const nAnswers = checkpoints.at(-1).answers;
  const x = (answers) => MARGIN.left + (answers / nAnswers) * (WIDTH - MARGIN.left - MARGIN.right);
  const y = (share) => MARGIN.top + (1 - share) * (HEIGHT - MARGIN.top - MARGIN.bottom);

  const grid = [0, 0.5, 1].flatMap((share) => [
    svg("line", { class: "grid", x1: x(0), x2: x(nAnswers), y1: y(share), y2: y(share) }),
    svg("text", { x: x(0) - 5, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  const ticks = [
    svg("text", { x: x(0), y: HEIGHT - 5 }, "0"),
    svg("text", { x: x(nAnswers), y: HEIGHT - 5, "text-anchor": "end" }, `${nAnswers} answers`),
  ];
  const moved = svg("polyline", {
    class: "moved",
    points: compared.map((point) => `${x(point.answers)},${y(point.moved)}`).join(" "),
  });
  const estimates = estimated.flatMap((point) => {
    const at = x(point.answers);
    return [
      svg("line", { class: "interval", x1: at, x2: at, y1: y(point.low), y2: y(point.high) }),
      svg("circle", { class: "accuracy", cx: at, cy: y(point.accuracy), r: 2.5 }),
    ];
  });

  const label = "Estimated accuracy, and items that changed group, against the number of answers";
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label };
  const legend = html(
    "figcaption",
    {},
    html("span", { class: "accuracy" }, "● estimated accuracy, 95% interval"),
    html("span", { class: "moved" }, "— items that lately changed group"),
  );
  return [svg("svg", attributes, ...grid, ...ticks, moved, ...estimates), legend];
}
