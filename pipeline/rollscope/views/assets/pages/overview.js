// The answer first, then its evidence.

import { link } from "../address.js";
import { drawBlock, drawStatement, panel } from "../blocks.js";
import { chartState } from "../charts/chart.js";
import { element } from "../dom.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";
import { curveCard } from "./curves.js";

const MOST_SCOPES = 2;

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
  const scopes = main.length ? [] : index.scopes.slice(0, MOST_SCOPES).map((scope) => scope.id);
  return { names: main.slice(0, 2), scopes, isEmpty };
}

function drawMainCurves({ names, scopes, isEmpty }) {
  if (isEmpty) {
    const why = "No episodes, traces or logs are selected, or none has been read yet.";
    return element("div", { class: "card empty" }, element("h2", {}, "Nothing to show"), element("p", {}, why));
  }
  if (!names.length) return scopes.map((scope) => slot(() => leadingCharts(scope), drawLeadingCharts));
  const heading = element("h2", {}, "Curves ", element("small", {}, link({ page: "curves" }, "all of them")));
  return element("section", {}, heading, element("div", { class: "cards" }, names.map(curveCard)));
}

// Where there are no curves, the first charts of an env's episodes take their place.
async function leadingCharts(scope) {
  const section = (await ask({ panel: "scope", scope }))?.sections[0];
  const blocks = section?.blocks.filter((block) => block.type === "chart").slice(0, 2) ?? [];
  return { scope, title: section?.title, blocks, charts: chartState() };
}

function drawLeadingCharts({ scope, title, blocks }) {
  if (!blocks.length) return null;
  const more = element("small", {}, link({ page: "episodes", scope }, "more of its episodes"));
  const cards = blocks.map((block, place) => drawBlock(block, `leading.${scope}.${place}`));
  return element("section", {}, element("h2", {}, title, " ", more), element("div", { class: "cards" }, cards));
}
