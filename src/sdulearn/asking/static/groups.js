// The groups that the model has found, each with examples and a box for its name.

import { html, percent } from "./elements.js";

const MAX_NAME_LENGTH = 60;

export function groupElements(groups, onName) {
  return groups.map((group, index) => {
    const box = html("input", {
      value: group.name,
      placeholder: `Name group ${index + 1}`,
      "aria-label": `The name of group ${index + 1}`,
      maxlength: MAX_NAME_LENGTH,
      dir: "auto",
    });
    box.addEventListener("change", () => onName(group.examples[0].row, box.value));
    box.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) {
        box.blur(); // The keys then answer again.
      }
    });
    return html(
      "article",
      { class: "group" },
      html("div", { class: "title" }, box, html("span", { class: "quiet" }, percent(group.share))),
      html("ul", {}, ...group.examples.map(example)),
    );
  });
}

function example({ id, picture, caption }) {
  if (picture) {
    return html("li", { class: "picture" }, html("img", { src: picture, alt: id, title: id }));
  }
  return html("li", {}, html("bdi", { class: "quiet" }, id), " ", html("bdi", {}, caption));
}
