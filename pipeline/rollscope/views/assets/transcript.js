// A conversation: its roles, its line breaks, and each tool call with its result.

import { aside, element } from "./dom.js";
import { counted } from "./format.js";

// `key` tells its texts from those of other transcripts on the page.
export function drawTranscript(messages, key) {
  return messages.map((message, place) =>
    message.left_out
      ? aside(`${counted(message.left_out, "message")} left out here.`)
      : drawMessage(message, `${key}.${place}`),
  );
}

export function longText(text, key, kind = "") {
  return element("pre", { class: `scroll ${kind}`, id: `text.${key}` }, text);
}

function drawMessage({ role, turn, is_generated, is_error, reasoning, content, calls }, key) {
  const isEmpty = !reasoning && !content && calls.length === 0;
  const summary = element("summary", {}, "Reasoning");
  return element(
    "div",
    { class: `message ${is_generated ? "generated" : ""} ${is_error ? "bad" : ""}` },
    element("div", { class: "role" }, role, turn !== null && ` · turn ${turn}`, is_error && " · failed"),
    reasoning &&
      element("details", { id: `reasoning.${key}`, open: true }, summary, longText(reasoning, `r.${key}`, "reasoning")),
    content && longText(content, key),
    calls.map((call, place) => drawCall(call, `${key}.${place}`)),
    isEmpty && aside(content === null ? "Its text was not kept." : "It is empty."),
  );
}

function drawCall({ tool, arguments: given, result, failed, problem }, key) {
  const trouble = [failed && "failed", problem].filter(Boolean).join(", ");
  return element(
    "div",
    { class: trouble ? "call bad" : "call" },
    element(
      "div",
      { class: "role" },
      "calls ",
      element("b", {}, tool ?? "no tool by name"),
      trouble && ` · ${trouble}`,
    ),
    given && longText(given, `a.${key}`),
    result !== null && [element("div", { class: "role" }, "result"), longText(result, `b.${key}`)],
  );
}
