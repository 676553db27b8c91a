// An item beside the members of a group, or of several: their pictures, texts and fields.

import { button, html } from "./elements.js";

export function promptOf({ options }) {
  const [{ title, members }] = options;
  if (options.length > 1) {
    return "Which of these groups is it of?";
  }
  return title || members.length > 1
    ? "Is it of the same kind as this group?"
    : "Are these two of the same kind?";
}

export function questionElements(question, onPick) {
  const { item, options, fields } = question;
  const elements = [];
  if (item.pictures.length + item.texts.length > 0) {
    const groups = options.map((one, index) =>
      optionElement(one, index, options.length > 1 ? onPick : null),
    );
    const subject = html("div", { class: "subject" }, itemElement(item));
    const attributes = { class: options.length > 1 ? "sides several" : "sides" };
    elements.push(html("div", attributes, subject, html("div", { class: "options" }, ...groups)));
  }
  if (fields.length > 0) {
    elements.push(fieldTable(question), html("p", { class: "quiet" }, fieldNote(question)));
  }
  return elements;
}

export function preloadPictures(addresses) {
  for (const address of addresses) {
    new Image().src = address;
  }
}

function optionElement({ title, members }, index, onPick) {
  const contents = html("div", { class: "members" }, ...members.map(itemElement));
  if (onPick === null) {
    return html("div", { class: "option" }, ...(title ? [html("h2", {}, title)] : []), contents);
  }
  const pick = button("", () => onPick(index), { class: "option", "aria-keyshortcuts": index + 1 });
  pick.append(html("h2", {}, html("kbd", {}, index + 1), " ", html("bdi", {}, title)), contents);
  return pick;
}

function itemElement({ id, pictures, texts, fields }) {
  return html(
    "article",
    { "data-id": id, title: id },
    ...pictures.map((src) => html("img", { src, alt: `The picture of ${id}` })),
    ...texts.map((text) => html("p", { class: "text", dir: "auto" }, text)),
    html("p", { class: "quiet" }, fields),
  );
}

function fieldTable({ item, options: [{ title, members }], fields }) {
  const heading = ({ id }) => html("th", { class: "quiet", "data-id": id }, id);
  const titles = html(
    "tr",
    {},
    html("td"),
    html("th", { class: "own" }, "This item"),
    html("th", { colspan: members.length }, title || "The other"),
  );
  const ids = html("tr", {}, html("td"), ...[item, ...members].map(heading));
  ids.children[1].classList.add("own");
  return html("table", {}, html("thead", {}, titles, ids), html("tbody", {}, ...fields.map(fieldRow)));
}

function fieldRow({ name, values, ranks, difference }) {
  const cells = values.map((value, index) =>
    html("td", index ? {} : { class: "own" }, html("bdi", {}, value || "–"), ...rankBar(ranks[index])),
  );
  const mark = difference === "large" ? "≠\u00a0" : "";
  const heading = html("th", { scope: "row" }, mark, html("bdi", {}, name));
  return html("tr", { class: difference }, heading, ...cells);
}

function rankBar(rank) {
  if (rank === null) {
    return [];
  }
  const filled = html("span");
  filled.style.width = `${100 * rank}%`;
  return [html("span", { class: "bar" }, filled)];
}

function fieldNote({ fields, n_hidden_fields: nHidden }) {
  let note = "≠ marks a clear difference.";
  if (fields.some((field) => field.ranks[0] !== null)) {
    note += " A bar shows a number's rank among all items.";
  }
  return nHidden > 0 ? `${note} ${nHidden} fields that differ less are not shown.` : note;
}
