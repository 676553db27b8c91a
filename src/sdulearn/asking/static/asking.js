// Show the question of a step, and turn presses into answers.

import { byId, html, setText } from "./elements.js";
import { preloadPictures, promptOf, questionElements } from "./question.js";
import { change, notify } from "./server.js";

// Nobody judges an item this fast, so an earlier press is the second half of a double one.
const UNSEEN_MILLISECONDS = 250;
const ANSWERS = { same: "same", different: "different", unsure: "not sure" };
const BUTTON_OF_KEY = { s: "same", d: "different", n: "unsure" };

let shown = { key: null };
let isReady = false;
let readyTimer = null;

export function showQuestion(turn, step, { question, is_exhausted, next_pictures }) {
  const key = JSON.stringify([turn, step, question === null, is_exhausted]);
  if (key === shown.key) {
    return;
  }
  shown = { key, turn, step, question };
  const isPick = question?.options.length > 1;
  const waiting = is_exhausted ? "Every pair has been asked about." : "Choosing the next question…";
  const elements = question
    ? questionElements(question, (index) => press("same", index))
    : [html("p", { class: "quiet" }, waiting)];
  byId("question").replaceChildren(...elements);
  byId("question").scrollTop = 0;
  setText(byId("prompt"), question ? promptOf(question) : "\u00a0");
  setText(byId("different").firstChild, isPick ? "None of these" : "Different");
  byId("same").classList.toggle("absent", isPick);
  preloadPictures(next_pictures);
  becomeReadySoon();
}

// It says whether the key is one of the question's.
export function pressKey(key) {
  const nOptions = shown.question?.options.length ?? 0;
  if (nOptions > 1 && key === "s") {
    notify(`Nothing was saved. Press the number of a group, from 1 to ${nOptions}.`);
  } else if (nOptions > 1 && key >= "1" && key <= `${nOptions}`) {
    press("same", key - 1);
  } else if (key in BUTTON_OF_KEY) {
    press(BUTTON_OF_KEY[key]);
  } else {
    return false;
  }
  return true;
}

async function press(button, picked = 0) {
  if (isReady) {
    setReady(false);
    const { turn, step } = shown;
    await change("answer", { turn, step, picked, answer: ANSWERS[button] });
    becomeReadySoon();
  }
}

function setReady(ready) {
  clearTimeout(readyTimer);
  isReady = ready && shown.question !== null;
  for (const button of byId("buttons").children) {
    button.setAttribute("aria-disabled", !isReady);
  }
}

function becomeReadySoon() {
  setReady(false);
  readyTimer = setTimeout(() => setReady(true), UNSEEN_MILLISECONDS);
}

for (const button of byId("buttons").children) {
  button.addEventListener("click", (event) => {
    if (!(button.id === "same" && button.classList.contains("absent"))) {
      press(button.id);
    }
    if (event.detail > 0) {
      button.blur(); // Otherwise the space bar, pressed to scroll, would answer.
    }
  });
}
