// Two items side by side: their pictures, their texts, and their fields.

import { html } from "./elements.js";

export function questionElements(question) {
  if (question === null) {
    return [html("p", {}, "Every pair has been asked about.")];
  }
  const hasOnlyIds = question.items.every((item) => item.pictures.length + item.texts.length === 0);
  const sides = { class: hasOnlyIds ? "sides headings" : "sides" };
  const elements = [html("div", sides, ...question.items.map(side))];
  if (question.fields.length > 0) {
    elements.push(fieldTable(question.fields));
    elements.push(html("p", { class: "quiet" }, fieldNote(question)));
  }
  return elements;
}

export function preloadPictures(addresses) {
  for (const address of addresses) {
    new Image().src = address;
  }
}

function side(item) {
  const pictures = item.pictures.map((src) => html("img", { src, alt: `The picture of ${item.id}` }));
  const texts = item.texts.map((text) =>
    html(
      "div",
      { class: "text" },
      html("span", { class: "quiet" }, text.name),
      html("p", { dir: "auto" }, text.value),
    ),
  );
  return html("article", {}, html("h2", { class: "id" }, item.id), ...pictures, ...texts);
}

function fieldTable(fields) {
  return html("table", {}, html("tbody", {}, ...fields.map(fieldRow)));
}

function fieldRow(field) {
  const [left, right] = field.values.map((value, index) =>
    html("td", {}, html("bdi", {}, value || "–"), ...rankBar(field.ranks?.[index])),
  );
  const mark = field.difference === "large" ? "≠\u00a0" : "";
  const name = html("th", { scope: "row" }, mark, html("bdi", {}, field.name));
  return html("tr", { class: field.difference }, left, name, right);
}

function rankBar(rank) {
  if (rank === undefined) {
    return [];
  }
  const filled = html("span");
  filled.style.width = `${100 * rank}%`;
  return [html("span", { class: "bar" }, filled)];
}

function fieldNote(question) {
  let note = "≠ marks a clear difference.";
  if (question.fields.some((field) => field.ranks)) {
    note += " A bar shows a number's rank among all items.";
  }
  if (question.n_hidden_fields > 0) {
    note += ` ${question.n_hidden_fields} fields that differ less are not shown.`;
  }
  return note;
}
