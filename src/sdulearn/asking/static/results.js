// The last two steps: the accuracy that was measured, and writing the model.

import { button, html, percent } from "./elements.js";
import { change } from "./server.js";

const TITLE_WIDTH = 11;

export function measureElements({ measure }) {
  if (measure?.result) {
    return resultElements(measure.result);
  }
  if (measure) {
    return [html("p", {}, "Too many answers were “not sure” to give a figure. Change some in the list.")];
  }
  return [
    html("h1", {}, "Measure the accuracy"),
    html(
      "p",
      {},
      "The model is fitted and frozen. Then up to 100 random items are each put beside their predicted group, twice or more, since any answer may be a slip. That is a little over 200 answers. They teach it nothing.",
    ),
    html("p", {}, "If you have measured before, only the items whose group has changed are asked again."),
    slowButton("Fit the model and start", "measure", "start"),
  ];
}

export function finishElements({ summary, measure, n_groups: nGroups, n_named: nNamed }) {
  if (summary !== null) {
    return [
      html("h1", {}, "The model is written"),
      html("p", {}, "You can close this page. The same command goes on from these answers."),
      html("dl", { id: "summary" }, ...summary.split(/\n(?=\S)/).flatMap(summaryEntry)),
    ];
  }
  const accuracy = measure?.result
    ? `Its accuracy is ${figure(measure.result)}, which is stored with it.`
    : "Its accuracy has not been measured since the last change.";
  return [
    html("h1", {}, "Write the model"),
    html("p", {}, `It has ${nGroups} groups, of which ${nNamed} have names. ${accuracy}`),
    slowButton("Finish and write the model", "finish", "write"),
  ];
}

// The summary is laid out for a terminal. Here its paragraphs flow, and its tables keep their rows.
function summaryEntry(entry) {
  const lines = entry.split("\n").map((line) => line.slice(TITLE_WIDTH));
  const isTable = lines.some((line) => line.includes("  "));
  const rows = lines.map((line) => html("div", {}, line.trim().replace(/ {2,}/g, " · ")));
  const contents = isTable ? rows : [lines.join(" ")];
  return [html("dt", {}, entry.slice(0, TITLE_WIDTH)), html("dd", {}, ...contents)];
}

function figure({ accuracy, interval: [low, high] }) {
  return `${percent(accuracy)} (95% interval ${percent(low)} to ${percent(high)})`;
}

function resultElements(result) {
  const [wrongYes, wrongNo] = result.noise_rates.map(percent);
  const precision = ([title, share]) => html("li", {}, html("bdi", {}, title), `: ${percent(share)}`);
  const twins = ([first, second]) =>
    html("p", { class: "marked" }, `You called ${first} and ${second} the same. Merge them under Groups.`);
  return [
    html("h1", { id: "accuracy" }, `Accuracy: ${figure(result)}`),
    html(
      "p",
      {},
      `It is from ${result.n_rows} random items, for ${result.n_groups} groups. Putting every item in the largest group gets about ${percent(result.constant)}.`,
    ),
    ...result.twins.map(twins),
    ...(result.precisions.length > 0 ? [html("h2", {}, "Items that are right, in the large groups")] : []),
    html("ul", {}, ...result.precisions.map(precision)),
    html("p", { class: "quiet" }, `It allows for slips: a wrong “same” ${wrongYes} of the time, and a wrong “different” ${wrongNo}.`),
  ];
}

function slowButton(label, path, id) {
  const element = button(
    label,
    async () => {
      element.disabled = true;
      element.textContent = "Fitting the model…";
      await change(path);
      element.disabled = false;
      element.textContent = label;
    },
    { id, class: "primary" },
  );
  return element;
}
