// One group with its items, and the corrections: move, split, merge and dissolve.

import { brief, button, byId, html, percent } from "./elements.js";
import { nameBox, showMatches } from "./groups.js";
import { change, get } from "./server.js";

export async function showGroup(number) {
  const view = byId("group-view");
  view.replaceChildren(html("p", { class: "quiet" }, "Finding the groups…"));
  const cards = (await get("groups")) ?? [];
  const group = cards.some((card) => card.number === number) && (await get(`groups/${number}`));
  if (!group) {
    leave();
    return;
  }
  const nearest = group.nearest.map((other) => cards.find((card) => card.number === other));
  const ticked = () => [...view.querySelectorAll(":checked")].map((box) => Number(box.value));
  const correct = async (path, body) => (await change(path, body)) && showGroup(number);

  const move = button("Move to…", () =>
    choose("Move to which group?", nearest, (into) => correct("move", { rows: ticked(), into })),
  );
  const split = button("Make a new group", () => correct("move", { rows: ticked() }));
  const merge = button("Merge into…", () =>
    choose("Merge into which group?", nearest, (into) => correct("merge", { group: number, into })),
  );
  const dissolve = button("Dissolve", () => correct("dissolve", { group: number }), {
    title: "Withdraw the answers about its members. Its items go to the groups that they resemble.",
  });
  view.onchange = () => (move.disabled = split.disabled = ticked().length === 0);
  view.replaceChildren(
    html(
      "div",
      { class: "row wrapping" },
      html("a", { href: "#groups" }, "← All groups"),
      nameBox(group, leave),
      html("span", { class: "quiet" }, `${percent(group.share)} of the items`),
      merge,
      dissolve,
    ),
    html("div", { class: "row wrapping tools" }, "Tick those that do not belong:", move, split),
    html("h2", {}, "Members, by your answers"),
    itemList(group.members),
    html("h2", {}, "Others that it gets, from sure to doubtful"),
    itemList(group.others),
  );
  view.onchange();
}

function leave() {
  location.replace("#groups");
}

function itemList(items) {
  const tickable = (item) =>
    html("label", { "data-id": item.id }, html("input", { type: "checkbox", value: item.row }), brief(item));
  return html("div", { class: "items" }, ...items.map(tickable));
}

function choose(title, cards, onChosen) {
  const target = (card) => {
    const element = button("", () => {
      byId("chooser").close();
      onChosen(card.number);
    });
    const examples = html("span", { class: "examples" }, ...card.examples.map(brief));
    element.append(html("b", {}, card.title), examples);
    return element;
  };
  byId("chooser-title").textContent = title;
  byId("find-target").value = "";
  byId("targets").replaceChildren(...cards.map(target));
  byId("chooser").showModal();
}

byId("find-target").addEventListener("input", (event) =>
  showMatches(byId("targets"), event.target.value),
);
