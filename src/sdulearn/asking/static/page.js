// The path of four steps: which view is shown, and what to do next.

import { showAnswers } from "./answers.js";
import { pressKey, showQuestion } from "./asking.js";
import { byId, setText } from "./elements.js";
import { showGroup } from "./group.js";
import { showCards } from "./groups.js";
import { finishElements, measureElements } from "./results.js";
import { change, listen, notify, refresh } from "./server.js";

const POLL_MILLISECONDS = 1000;
const WAITING_POLL_MILLISECONDS = 100;

// The server stops once the model is written, so one tab tells the others.
const tabs = new BroadcastChannel(location.pathname);
let state = null;
let shownPanel = null;
let scrollOfCards = 0;

function place() {
  const [step, number] = (location.hash.slice(1) || "answer").split("/");
  return state?.summary ? { step: "finish" } : { step, number: Number(number) };
}

function questions() {
  const { step } = place();
  const isAsking = step === "answer" || (step === "measure" && state.measure?.is_done === false);
  return isAsking ? state[step] : null;
}

// Lists are drawn on entering them, and by their own buttons. No poll moves them.
async function enter() {
  const { step, number } = place();
  notify("");
  show(state);
  scrollTo(0, 0);
  if (step === "groups" && number) {
    await showGroup(number);
  } else if (step === "groups") {
    await showCards();
    scrollTo(0, scrollOfCards);
  } else if (step === "answers") {
    await showAnswers();
  }
}

function show(next) {
  if (next.summary !== null && state?.summary === null) {
    tabs.postMessage(next);
  }
  state = next;
  const { step, number } = place();
  const view = questions() ? "asking" : number ? "group" : step;
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section.id !== `${view}-view`;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${step}` ? "step" : "false");
  }
  document.body.dataset.view = state.summary === null ? view : "finished";
  if (view === "asking") {
    showQuestion(state.turn, step, questions());
  } else if (view === "measure" || view === "finish") {
    showPanel(view);
  }
  showGuide(step);
  setText(byId("counts"), state.counts);
  setText(byId("status"), state.failure ? `Something failed: ${state.failure}` : state.last_action);
  byId("undo").disabled = state.undo === null;
  byId("undo").title = state.undo ? `Take back: ${state.undo}` : "";
  if (state.summary !== null) {
    notify("");
  }
}

function showPanel(view) {
  const key = JSON.stringify([view, state.measure, state.summary, state.n_groups, state.n_named]);
  if (key !== shownPanel) {
    shownPanel = key;
    const elements = view === "measure" ? measureElements(state) : finishElements(state);
    byId(`${view}-view`).replaceChildren(...elements);
  }
}

function showGuide(step) {
  const { text, next, label } = guide(step);
  setText(byId("advice"), text);
  byId("guide").hidden = !text;
  byId("guide").classList.toggle("ready", Boolean(next));
  byId("next").hidden = !next;
  if (next) {
    byId("next").href = next;
    setText(byId("next"), label);
  }
}

function guide(step) {
  const { advice, measure, n_groups: nGroups, n_named: nNamed } = state;
  if (step === "answer" && (advice.has_enough || state.answer.is_exhausted)) {
    return { text: `You can stop. ${advice.reason}`, next: "#groups", label: "Name the groups" };
  }
  if (step === "answer") {
    return { text: `Keep answering. ${nGroups ? `${nGroups} groups so far. ` : ""}${advice.reason}` };
  }
  if (step === "groups" && nGroups > 0 && nNamed === nGroups) {
    return { text: "Every group has a name.", next: "#measure", label: "Measure the accuracy" };
  }
  if (step === "groups") {
    return { text: `Name the groups: ${nNamed} of ${nGroups} so far. Two with one name are merged.` };
  }
  if (step === "measure" && measure?.is_done) {
    return { text: "If that is good enough, finish. If not, answer more.", next: "#finish", label: "Finish" };
  }
  if (step === "measure" && measure) {
    return { text: `Measuring: ${measure.n_begun} of ${measure.n_rows} items. The figure comes at the end.` };
  }
  return { text: step === "answers" ? "Press another word to change an answer." : "" };
}

async function undo() {
  if (state.undo !== null && (await change("undo", { turn: state.turn })) && !questions()) {
    await enter();
  }
}

// Keys act only where a question is shown, so none that was meant for a name can answer.
function onKey(event) {
  const key = event.key.toLowerCase();
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (state === null || !questions() || isShortcut || event.repeat) {
    return;
  }
  if (key === "z" || key === "backspace") {
    event.preventDefault();
    undo();
  } else if (pressKey(key)) {
    event.preventDefault();
  }
}

async function poll() {
  if (!state?.summary) {
    const isFirst = state === null;
    await refresh();
    if (isFirst && state !== null) {
      enter();
    }
    const isWaiting = state !== null && questions()?.question === null && !questions().is_exhausted;
    setTimeout(poll, isWaiting ? WAITING_POLL_MILLISECONDS : POLL_MILLISECONDS);
  }
}

listen(show);
tabs.addEventListener("message", (event) => show(event.data));
addEventListener("hashchange", enter);
byId("cards").addEventListener("click", () => (scrollOfCards = scrollY));
byId("undo").addEventListener("click", undo);
document.addEventListener("keydown", onKey);
poll();
