// Send presses to the server, and show the state with which it replies.

import { chartElements } from "./chart.js";
import { byId } from "./elements.js";
import { groupElements } from "./groups.js";
import { preloadPictures, questionElements } from "./question.js";

// Nobody judges a pair this fast, so an earlier press is the second half of a double one.
const UNSEEN_MILLISECONDS = 250;
const POLL_MILLISECONDS = 1000;
const ANSWERS = { same: "same", different: "different", unsure: "not sure" };
const BUTTON_OF_KEY = { s: "same", d: "different", n: "unsure", z: "undo", backspace: "undo" };
const UNREACHABLE =
  "This page has lost sdulearn ask. Your answers are saved: start it again, and open the address that it prints.";

let state = null;
let isReady = false;
let readyTimer = null;
let isFinishing = false;
let shownGroups = null;
// The reply to a poll is out of date if a request began or ended after the poll was sent.
let nRequestEvents = 0;
let nOpenRequests = 0;

async function send(path, body) {
  nRequestEvents += 1;
  nOpenRequests += 1;
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const reply = await response.json();
    notify(response.ok ? "" : reply.detail);
    return response.ok ? reply : null;
  } catch {
    notify(UNREACHABLE);
    return null;
  } finally {
    nRequestEvents += 1;
    nOpenRequests -= 1;
  }
}

async function change(path, body) {
  const reply = await send(path, body);
  if (reply === null) {
    await refresh();
  } else {
    show(reply);
  }
}

async function refresh() {
  const nEventsBefore = nRequestEvents;
  try {
    const response = await fetch("state");
    if (!response.ok) {
      throw new Error(response.statusText); // A new start has a new address.
    }
    const reply = await response.json();
    if (nRequestEvents === nEventsBefore && nOpenRequests === 0) {
      show(reply);
    }
    if (byId("notice").textContent === UNREACHABLE) {
      notify("");
    }
  } catch {
    notify(UNREACHABLE);
  }
}

async function poll() {
  if (!isFinishing) {
    await refresh();
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

async function press(button) {
  if (!isPressable(button)) {
    return;
  }
  setReady(false);
  if (button === "undo") {
    await change("undo", { turn: state.turn });
  } else {
    await change("answer", { turn: state.turn, answer: ANSWERS[button] });
  }
  becomeReadySoon();
}

function isPressable(button) {
  if (!isReady || isFinishing) {
    return false;
  }
  return button === "undo" ? state.last_answer !== null : state.question !== null;
}

function setReady(ready) {
  clearTimeout(readyTimer);
  isReady = ready;
  for (const button of byId("buttons").children) {
    button.setAttribute("aria-disabled", !isPressable(button.id));
  }
}

function becomeReadySoon() {
  setReady(false);
  readyTimer = setTimeout(() => setReady(true), UNSEEN_MILLISECONDS);
}

function notify(message) {
  byId("notice").textContent = message;
}

function show(next) {
  const isNewTurn = next.turn !== state?.turn;
  state = next;
  if (isNewTurn) {
    byId("question").replaceChildren(...questionElements(state.question));
    byId("question").scrollTop = 0;
    byId("undo").title = state.last_answer ? `Take back "${state.last_answer}"` : "";
    preloadPictures(state.next_pictures);
    becomeReadySoon();
  }
  setText("counts", state.counts);
  setText("advice", state.advice);
  setText("estimate", state.estimate);
  setText("groups-note", state.groups_note);
  byId("only-random").checked = state.only_random;
  byId("chart").replaceChildren(...chartElements(state.checkpoints));
  showGroups();
}

// Setting the same text again would end the reader's selection.
function setText(id, text) {
  if (byId(id).textContent !== text) {
    byId(id).textContent = text;
  }
}

function showGroups() {
  const groups = JSON.stringify(state.groups);
  const isBeingNamed = byId("groups").contains(document.activeElement);
  if (groups !== shownGroups && !isBeingNamed) {
    shownGroups = groups;
    byId("groups").replaceChildren(...groupElements(state.groups, giveName));
  }
}

let naming = Promise.resolve();

function giveName(row, name) {
  shownGroups = null; // A name that is refused leaves its box again.
  naming = naming.then(() => change("name", { row, name }));
}

async function finish() {
  const button = byId("finish");
  const label = button.textContent;
  isFinishing = true;
  setReady(false);
  button.disabled = true;
  button.textContent = "Fitting the model…";
  await naming;
  const reply = await send("finish", {});
  if (reply === null) {
    isFinishing = false;
    setReady(true);
    button.disabled = false;
    button.textContent = label;
    byId("notice").scrollIntoView({ block: "nearest" });
    return;
  }
  byId("summary").textContent = reply.summary;
  byId("finished").hidden = false;
  document.querySelector("header").hidden = true;
  document.querySelector("main").hidden = true;
}

function onKey(event) {
  const button = BUTTON_OF_KEY[event.key.toLowerCase()];
  const isTyping = event.target.matches("#groups input");
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (button && !isTyping && !isShortcut) {
    event.preventDefault();
    if (!event.repeat) {
      press(button);
    }
  }
}

for (const button of byId("buttons").children) {
  button.addEventListener("click", (event) => {
    press(button.id);
    if (event.detail > 0) {
      button.blur(); // Otherwise the space bar, pressed to scroll, would answer.
    }
  });
}
byId("only-random").addEventListener("change", (event) =>
  change("only-random", { only_random: event.target.checked }),
);
byId("finish").addEventListener("click", finish);
document.addEventListener("keydown", onKey);
setReady(false);
poll();
