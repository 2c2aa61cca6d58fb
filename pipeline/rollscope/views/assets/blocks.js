// Draws a panel's sections, and the blocks in them.

import { link } from "./address.js";
import { chartState, drawChart } from "./charts/chart.js";
import { aside, commandLine, element, sentence } from "./dom.js";
import { slot } from "./slots.js";
import { ask } from "./source.js";
import { drawTable } from "./table.js";

// A slot with all that a panel answers. `questionOf` is asked again whenever the view changes.
export function panel(questionOf, waiting = null) {
  const stateOf = async () => {
    const question = questionOf();
    const answer = await ask(question);
    const hasCharts = answer?.sections.some(({ blocks }) =>
      blocks.some((block) => block.type === "chart" || block.chart),
    );
    const key = [question.panel, question.scope ?? question.run].filter(Boolean).join(".");
    const index = answer ? null : await ask({ panel: "index" });
    return { key, answer, index, charts: hasCharts && chartState() };
  };
  const draw = ({ key, answer, index }) =>
    answer ? answer.sections.map((section, place) => drawSection(section, `${key}.${place}`)) : notInFile(index);
  return slot(stateOf, draw, waiting);
}

export function notInFile(index) {
  const why = "The file had no room for this. The viewer has it, and all the rest:";
  return element("div", { class: "card" }, element("p", {}, why), commandLine(index.commands.view));
}

export function drawWarnings(warnings) {
  const items = warnings.map(({ text, severity }) => element("li", { class: severity }, sentence(text)));
  return items.length > 0 && element("ul", { class: "warnings", tabindex: 0, "aria-label": "Warnings" }, items);
}

export function drawStatement({ tone, text, details, link: view }) {
  return element(
    "div",
    { class: `statement ${tone}` },
    element("p", {}, text, view && [" ", link(view, "Show")]),
    details.map((detail) => aside(sentence(detail))),
  );
}

export function card(title, content, caption, isWide) {
  return element(
    "figure",
    { class: isWide ? "card wide" : "card" },
    title && element("h3", {}, title),
    content,
    caption && element("figcaption", { class: "caption" }, sentence(caption)),
  );
}

export function drawBlock(block, key) {
  if (block.type === "statement") return drawStatement(block);
  if (block.type === "told") return drawFinding(block, key);
  const content = block.type === "chart" ? drawChart(block, key) : drawTable(block, key);
  return card(block.title, content, block.caption, block.wide);
}

function drawSection({ title, subtitle, blocks, warnings }, key) {
  const heading = title && element("h2", {}, title, " ", element("small", {}, subtitle));
  const cards = element(
    "div",
    { class: "cards" },
    blocks.map((block, place) => drawBlock(block, `${key}.${place}`)),
  );
  return element(
    "section",
    {},
    heading || (subtitle && element("p", { class: "lead" }, subtitle)),
    drawWarnings(warnings),
    cards,
  );
}

function drawFinding({ tone, severity, heading, paragraphs, episode_ids, links, command, chart }, key) {
  const rollouts = episode_ids.map((id) => link({ page: "rollout", id }, `${id}`));
  const more = Object.entries(links).map(([label, view]) => link(view, label));
  const fields = [
    ...Object.entries(paragraphs).map(([label, text]) => [label, sentence(text)]),
    rollouts.length > 0 && ["Rollouts", element("span", { class: "row" }, rollouts)],
    ["More", [more.length > 0 && element("span", { class: "row" }, more), commandLine(command)]],
  ];
  const list = fields.filter(Boolean).map(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  const title = element("h3", {}, element("span", { class: "badge" }, severity), " ", heading);
  return element(
    "article",
    { class: `card wide finding ${tone}` },
    element("div", {}, title, element("dl", {}, list)),
    chart && element("div", { class: "trend" }, drawChart(chart, key, { height: 210 })),
  );
}
