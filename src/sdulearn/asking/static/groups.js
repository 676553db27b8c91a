// A card for each group, with a box for its name. They are drawn anew only by the user's own doing.

import { brief, byId, html, percent } from "./elements.js";
import { change, get } from "./server.js";

const MAX_NAME_LENGTH = 60;

export async function showCards() {
  byId("cards").replaceChildren(html("p", { class: "quiet" }, "Finding the groups…"));
  const cards = (await get("groups")) ?? [];
  const none = html("p", {}, "There are no groups yet. They appear after 20 answers or so.");
  byId("cards").replaceChildren(...(cards.length > 0 ? cards.map(cardElement) : [none]));
  showMatches(byId("cards"), byId("find-group").value);
}

export function nameBox(card, onMerged) {
  const box = html("input", {
    value: card.name,
    placeholder: `Group ${card.number}`,
    "aria-label": `The name of group ${card.number}`,
    maxlength: MAX_NAME_LENGTH,
    dir: "auto",
  });
  box.addEventListener("change", async () => {
    const isSaved = await change("name", { group: card.number, name: box.value });
    box.setAttribute("aria-invalid", !isSaved);
    if (isSaved && byId("status").textContent.includes(" went into ")) {
      onMerged();
    }
  });
  return box;
}

export function showMatches(list, search) {
  const words = search.toLowerCase().split(/\s+/);
  for (const element of list.children) {
    const box = element.querySelector("input");
    const text = `${box?.value || box?.placeholder || ""} ${element.innerText}`.toLowerCase();
    element.hidden = !words.every((word) => text.includes(word));
  }
}

function cardElement(card) {
  // A card that was merged keeps its place, so that the others keep theirs.
  const box = nameBox(card, () => {
    element.replaceChildren(html("p", { class: "quiet" }, `Merged into ${box.value}.`));
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) {
      const boxes = [...document.querySelectorAll(".card:not([hidden]) input")];
      const next = boxes[boxes.indexOf(box) + 1];
      next ? next.focus() : box.blur();
    }
  });
  const element = html(
    "article",
    { class: "card", "data-number": card.number },
    html("div", { class: "row" }, box, html("span", { class: "quiet" }, percent(card.share))),
    html("div", { class: "examples" }, ...card.examples.map(brief)),
    html("a", { href: `#groups/${card.number}` }, "See and correct"),
  );
  return element;
}

byId("find-group").addEventListener("input", (event) =>
  showMatches(byId("cards"), event.target.value),
);
