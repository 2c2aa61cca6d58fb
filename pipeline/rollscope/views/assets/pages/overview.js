// The answer first, then its evidence.

import { link } from "../address.js";
import { drawStatement, panel } from "../blocks.js";
import { element } from "../dom.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";
import { curveCard } from "./curves.js";

export function overviewPage() {
  const whole = (name) => panel(() => ({ panel: name }));
  return [
    verdictLine("gates", null),
    verdictLine("findings", "Diagnosing…"),
    whole("leads"),
    whole("gates"),
    whole("findings"),
    slot(mainMetrics, drawMainCurves),
    whole("summary"),
    whole("checks"),
  ];
}

function verdictLine(name, waiting) {
  const verdictOf = async () => (await ask({ panel: name })).verdict;
  return slot(verdictOf, (verdict) => verdict && drawStatement(verdict), waiting);
}

async function mainMetrics() {
  const index = await ask({ panel: "index" });
  const main = index.metrics.filter((metric) => metric.is_main).map((metric) => metric.name);
  const isEmpty = !index.metrics.length && !index.scopes.length && !index.timed_runs.length;
  return { names: main.slice(0, 2), isEmpty };
}

function drawMainCurves({ names, isEmpty }) {
  if (isEmpty) {
    const why = "No episodes, traces or logs are selected, or none has been read yet.";
    return element("div", { class: "card empty" }, element("h2", {}, "Nothing to show"), element("p", {}, why));
  }
  if (!names.length) return null;
  const heading = element("h2", {}, "Curves ", element("small", {}, link({ page: "curves" }, "all of them")));
  return element("section", {}, heading, element("div", { class: "cards" }, names.map(curveCard)));
}
