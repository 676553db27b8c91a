// The earlier answers, the newest first. Any of them can be given anew.

import { brief, button, byId, html } from "./elements.js";
import { change, get } from "./server.js";

const ANSWERS = ["same", "different", "not sure"];

let page = 0;

export async function showAnswers(nextPage = 0) {
  const search = byId("find-answer").value;
  const reply = await get(`answers?${new URLSearchParams({ search, page: nextPage })}`);
  if (reply === null || search !== byId("find-answer").value) {
    return;
  }
  page = nextPage;
  const kept = page > 0 ? byId("lines").children : [];
  byId("lines").replaceChildren(...kept, ...reply.lines.map(lineElement));
  byId("older").hidden = !reply.has_more;
}

function lineElement({ number, items, answer, is_check: isCheck }) {
  const rows = items.map((item) => item.row);
  const mark = (given) =>
    choices.forEach((choice) => choice.setAttribute("aria-pressed", choice.textContent === given));
  const choices = ANSWERS.map((word) =>
    button(word, async () => (await change("change", { number, rows, answer: word })) && mark(word)),
  );
  mark(answer);
  return html(
    "li",
    { "data-number": number },
    html("span", { class: "quiet" }, isCheck ? `${number} check` : number),
    ...items.map(brief),
    html("span", { class: "choices" }, ...choices),
  );
}

byId("find-answer").addEventListener("input", () => showAnswers());
byId("older").addEventListener("click", () => showAnswers(page + 1));
