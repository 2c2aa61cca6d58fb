// Where the panels' answers come from: the report's own file, or the server at the page's own address.

import { sampledGroup, sampledList } from "./sample.js";

export const REPORT = JSON.parse(document.getElementById("report").textContent);
// A server narrows a curve to these. A report has the whole curve, and the page narrows it.
const NARROWING = ["env", "trials", "first", "last"];
// These may take long. After a change they are asked again only once this many times their duration has passed.
const SLOW_PANELS = ["findings", "checks", "trials"];
const REST = 4;
const MOST_KEPT = 100;

const inFile = new Map(REPORT?.answers.map((each) => [keyOf(each.ask), each.answer]));
const fetched = new Map();
let version = null;
let isBehind = false;

export class Unreachable extends Error {}

// The answer, or null where a report does not hold it. A field that is null is left out of the question.
export async function ask(fields) {
  const question = Object.fromEntries(Object.entries(fields).filter(([, value]) => (value ?? null) !== null));
  return REPORT ? fromFile(question) : fromServer(question);
}

// The server's state. `hasNews` is whether any answer may have changed.
export async function poll() {
  const state = await request({ panel: "state" });
  const hasNews = state.version !== version || isBehind;
  version = state.version;
  isBehind = false;
  return { ...state, hasNews };
}

function keyOf(question) {
  return JSON.stringify(Object.entries(question).sort());
}

function fromFile(question) {
  if (question.panel === "rollouts") return sampledList(REPORT.sample, question);
  if (question.panel === "rollout") return sampledGroup(REPORT.sample, question.id) ?? null;
  const whole = Object.entries(question).filter(([name]) => !NARROWING.includes(name));
  return inFile.get(keyOf(Object.fromEntries(whole))) ?? null;
}

function fromServer(question) {
  const key = keyOf(question);
  const known = fetched.get(key);
  if (known && (known.version === version || performance.now() < known.restsUntil)) {
    isBehind ||= known.version !== version;
    return known.answer;
  }
  const asked = performance.now();
  const entry = { version, restsUntil: Number.POSITIVE_INFINITY, answer: request(question) };
  entry.answer.then(
    () => {
      const isSlow = SLOW_PANELS.includes(question.panel) || question.text;
      entry.restsUntil = isSlow ? performance.now() + REST * (performance.now() - asked) : 0;
    },
    () => fetched.delete(key),
  );
  if (fetched.size >= MOST_KEPT) fetched.delete(fetched.keys().next().value);
  fetched.set(key, entry);
  return entry.answer;
}

// The page's own path answers, so it works under any prefix. Its token, if it has one, goes along.
async function request(question) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`?${new URLSearchParams(token ? { ...question, token } : question)}`).catch((error) => {
    throw new Unreachable(error.message);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
