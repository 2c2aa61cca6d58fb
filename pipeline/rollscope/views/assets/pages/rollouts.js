// A list of rollouts: those behind a point or a finding, or those that have a text.

import { addressWith, adjust, viewed } from "../address.js";
import { card } from "../blocks.js";
import { choice, chosenAmong, field } from "../controls.js";
import { aside, commandLine, element } from "../dom.js";
import { counted, number } from "../format.js";
import { slot } from "../slots.js";
import { ask, REPORT } from "../source.js";
import { drawTable } from "../table.js";

const FILTERS = ["scope", "series", "trials", "split", "first", "last", "least", "most", "text", "order", "offset"];
const ORDER_NAMES = ["latest", "earliest", "best", "worst", "longest"];

export function rolloutsPage() {
  const listState = async () => {
    const question = Object.fromEntries(FILTERS.map((name) => [name, viewed().get(name)]));
    return { question, ...(await ask({ panel: "rollouts", ...question })) };
  };
  const viewCommand = async () => (await ask({ panel: "index" })).commands.view;
  return [
    slot(filtersState, drawFilters),
    slot(listState, drawList, "Looking…"),
    REPORT && slot(viewCommand, aboutSample),
  ];
}

export function numberCell(value, text = value === null ? null : number(value)) {
  return value === null ? { text, style: "number" } : { text, style: "number", order: value };
}

export function lengthCell({ length, unit }) {
  return numberCell(length, length === null ? null : `${number(length)} ${unit}`);
}

async function filtersState() {
  const { scopes, trials, has_texts } = await ask({ panel: "index" });
  const keys = viewed().get("trials")?.split(",") ?? [];
  const onlyTrial = keys.length === 1 && trials.find((trial) => trial.key === keys[0])?.name;
  const narrowings = [
    keys.length > 0 && trials.length > 1 && [onlyTrial || counted(keys.length, "trial"), { trials: null }],
    viewed().has("series") && ["One series", { series: null }],
    viewed().has("least") && [
      `Return ${number(Number(viewed().get("least")))} to ${number(Number(viewed().get("most")))}`,
      { least: null, most: null },
    ],
  ];
  return { scopes: scopes.map(({ id, name }) => [id, name]), has_texts, narrowings: narrowings.filter(Boolean) };
}

function drawFilters({ scopes, has_texts, narrowings }) {
  const fromTop = () => ({ offset: null });
  const splits = [
    ["", "any"],
    ["training", "training"],
    ["validation", "validation"],
  ];
  const orders = ORDER_NAMES.map((name) => [name, `${name} first`]);
  const ofOtherScope = () => ({ offset: null, series: null });
  const removable = ([label, changes]) =>
    element("button", { onclick: () => adjust({ ...changes, offset: null }) }, `${label} ×`);
  return element(
    "div",
    { class: "controls" },
    has_texts && field("text", "With the text", { type: "search", size: 24 }, fromTop),
    scopes.length > 1 && choice("scope", "Env or run", [["", "any"], ...scopes], viewed().get("scope"), ofOtherScope),
    field("first", "From iteration", { type: "number" }, fromTop),
    field("last", "To iteration", { type: "number" }, fromTop),
    choice("split", "Split", splits, viewed().get("split"), fromTop),
    choice("order", "Order", orders, chosenAmong("order", ORDER_NAMES), fromTop),
    narrowings.map(removable),
  );
}

function drawList({ question, episodes, total, nearest, page }) {
  const where = REPORT ? " in this file's sample" : "";
  if (!episodes.length) return element("p", { class: "card", role: "status" }, `No rollout${where} fits.`);
  const offset = Number(question.offset) || 0;
  const instead = nearest !== null && `None${where} is at these iterations. The nearest, at ${nearest}, are shown.`;
  const turning = element(
    "div",
    { class: "row" },
    total > page && `${number(offset + 1)} to ${number(offset + episodes.length)}`,
    offset > 0 && element("a", { href: addressWith({ offset: Math.max(0, offset - page) || null }) }, "Previous"),
    offset + page < total && element("a", { href: addressWith({ offset: offset + page }) }, "Next"),
  );
  const content = [
    instead && element("p", { role: "status" }, instead),
    drawTable(listTable(episodes), "rollouts"),
    turning,
  ];
  return card(counted(total, "rollout") + where, content, "", true);
}

function listTable(episodes) {
  const columns = {
    Episode: ({ id }) => ({ ...numberCell(id, `${id}`), link: { page: "rollout", id } }),
    Iteration: ({ iteration }) => numberCell(iteration),
    Return: ({ reward, reward_text }) => numberCell(reward, reward_text),
    Length: lengthCell,
    Of: ({ place }) => ({ text: place.join(" · "), style: "name" }),
    Text: ({ snippet }) => ({ text: snippet || null, style: "text" }),
  };
  const known = Object.entries(columns).filter(([, cellOf]) => episodes.some((each) => cellOf(each).text !== null));
  const rows = episodes.map((each) => known.map(([, cellOf]) => cellOf(each)));
  return { title: "Rollouts", header: known.map(([heading]) => heading), rows, is_in_order: true };
}

function aboutSample(command) {
  const { groups, total, characters } = REPORT.sample;
  const held = groups.reduce((sum, group) => sum + group.rollouts.length, 0);
  const cut = `A text of over ${number(characters)} characters lacks its middle.`;
  if (held >= total) return aside(`This file holds all ${counted(total, "rollout")}. ${cut}`);
  const method =
    "those that it links to, and from stretches along each series the best, the worst and one by chance, with their siblings";
  const text = `This file holds ${number(held)} of ${counted(total, "rollout")}: ${method}. ${cut} For the rest:`;
  return element("div", { class: "card" }, element("p", {}, text), commandLine(command));
}
