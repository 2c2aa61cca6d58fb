// One box that finds envs, metrics and trials by name, and leads on to the rollouts that have a text.

import { link } from "./address.js";
import { element } from "./dom.js";
import { includesText } from "./format.js";
import { ask } from "./source.js";

const MOST_OF_A_KIND = 8;

export function searchBox() {
  const results = element("div", { class: "results", hidden: true });
  const input = element("input", {
    type: "search",
    id: "search",
    placeholder: "Search envs, metrics and text  ( / )",
    "aria-label": "Search envs, metrics, trials and the text of rollouts",
    autocomplete: "off",
  });
  const showResults = async () => {
    const index = await ask({ panel: "index" });
    const hits = hitsFor(index, input.value.trim());
    results.replaceChildren(...(hits.length ? hits : [element("p", {}, "Nothing has this name.")]));
    results.hidden = !input.value.trim();
  };
  const close = () => {
    results.hidden = true;
  };
  const onkeydown = (event) => {
    const stops = [input, ...results.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
    }
    if (event.key === "Enter" && event.target === input && !results.hidden) stops[1]?.click();
    if (event.key === "Escape") {
      input.focus();
      close();
    }
  };
  const box = element("div", { class: "search", role: "search", onkeydown }, input, results);

  input.addEventListener("input", showResults);
  results.addEventListener("click", close);
  addEventListener("focusin", (event) => box.contains(event.target) || close());
  addEventListener("pointerdown", (event) => box.contains(event.target) || close());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    input.focus();
  });
  return box;
}

// A name that is the very text comes first.
function hitsFor(index, text) {
  const envs = new Set(index.metrics.length ? index.trials.map((trial) => trial.env).filter(Boolean) : []);
  const kinds = [
    index.scopes.map(({ id, name }) => ["Episodes", name, { page: "episodes", scope: id }]),
    [...envs].map((env) => ["Curves", env, { page: "curves", env }]),
    index.metrics.map(({ name }) => ["Metric", name, { page: "curves", metric: name }]),
    index.trials.map(({ key, name }) => ["Trial", name, { page: "curves", by: "trial", trials: key }]),
  ];
  const exactFirst = ([, one], [, other]) =>
    (other.toLowerCase() === text.toLowerCase()) - (one.toLowerCase() === text.toLowerCase());
  const fitting = (named) =>
    named
      .filter(([, name]) => includesText(name, text))
      .sort(exactFirst)
      .slice(0, MOST_OF_A_KIND);
  const hits = kinds.flatMap(fitting).sort(exactFirst);
  if (index.has_texts) hits.push(["Text", `Rollouts with “${text}”`, { page: "rollouts", text }]);
  return hits.map(([kind, name, view]) => link(view, element("small", {}, kind), name));
}
