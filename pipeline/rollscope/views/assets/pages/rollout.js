// One rollout: its transcript beside a sibling's, or its rewards and actions over its steps.

import { link, viewed } from "../address.js";
import { card, drawBlock } from "../blocks.js";
import { chartState } from "../charts/chart.js";
import { choice } from "../controls.js";
import { aside, commandLine, element } from "../dom.js";
import { counted, number } from "../format.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";
import { drawTable } from "../table.js";
import { drawTranscript, longText } from "../transcript.js";
import { lengthCell, numberCell } from "./rollouts.js";

const ALONE = "none";

export function rolloutPage() {
  return slot(rolloutState, drawRollout, "Reading the rollout…");
}

async function rolloutState() {
  const id = viewed().get("id") ?? "";
  if (!/^\d+$/.test(id)) throw new Error("The address names no episode.");
  const group = await ask({ panel: "rollout", id });
  const [before, after] = (await ask({ panel: "index" })).commands.show;
  const hasCharts = group?.rollouts.some((each) => each.charts.length > 0);
  return { id, group, command: before + id + after, beside: viewed().get("beside"), charts: hasCharts && chartState() };
}

function drawRollout({ id, group, command, beside }) {
  if (!group) {
    const why = element("p", {}, `Episode ${id} is not in this file's sample. This shows it:`);
    return element("div", { class: "card" }, why, commandLine(command));
  }
  const shown = group.rollouts.find((each) => each.id === Number(id));
  const siblings = group.rollouts.filter((each) => each !== shown);
  const other =
    beside === ALONE ? undefined : (siblings.find((each) => `${each.id}` === beside) ?? mostUnlike(shown, siblings));
  const options = [
    [ALONE, "no sibling"],
    ...siblings.map((each) => [`${each.id}`, `${each.id}, return ${each.reward_text ?? "unknown"}`]),
  ];
  const { trial, iteration } = shown;
  return [
    element(
      "h2",
      {},
      `Episode ${id} `,
      element("small", {}, [...shown.place, ...(iteration === null ? [] : [`iteration ${iteration}`])].join(" · ")),
    ),
    element(
      "div",
      { class: "controls" },
      siblings.length > 0 && choice("beside", "Beside", options, `${other?.id ?? ALONE}`),
      iteration !== null &&
        link({ page: "rollouts", trials: trial, first: iteration, last: iteration }, "Its iteration's rollouts"),
    ),
    element(
      "div",
      { class: "cards" },
      group.prompt.length > 0 && card("Prompt", drawTranscript(group.prompt, "prompt"), "", true),
      element("div", { class: "pair" }, rolloutCard(shown), other && rolloutCard(other)),
      shown.charts.map((chart, place) => drawBlock(chart, `steps.${place}`)),
      siblings.length > 0 && groupCard(group, shown),
    ),
    aside("In a terminal: ", commandLine(command)),
  ];
}

// The sibling whose return is farthest from its own says the most about what was rewarded.
function mostUnlike(shown, siblings) {
  const distance = (each) => Math.abs(each.reward - shown.reward);
  return siblings.toSorted((a, b) => distance(b) - distance(a))[0];
}

function rolloutCard(rollout) {
  const { id, reward_text, advantage, parts, facts, messages, extras } = rollout;
  const figures = [
    ["Return", reward_text],
    ["Advantage", advantage === null ? null : number(advantage)],
    ...parts.map(({ name, value, weight }) => [
      weight === null ? name : `${name} (weight ${weight})`,
      value ?? "unknown",
    ]),
    ["Length", lengthCell(rollout).text],
    ...Object.entries(facts),
  ];
  const known = figures.filter(([, value]) => value !== null);
  const list = known.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value)));
  const more =
    extras &&
    element("details", { id: `extras.${id}` }, element("summary", {}, "Other fields"), longText(extras, `x.${id}`));
  return card(messages.length > 0 && `Episode ${id}`, [
    element("dl", { class: "figures" }, list),
    drawTranscript(messages, `${id}`),
    more,
  ]);
}

function groupCard({ size, rollouts }, shown) {
  const partNames = [...new Set(rollouts.flatMap(({ parts }) => parts.map((part) => part.name)))];
  const rows = rollouts.map((each) => [
    {
      ...numberCell(each.id, `${each.id}`),
      link: { page: "rollout", id: each.id, beside: each === shown ? null : shown.id },
    },
    numberCell(each.reward, each.reward_text),
    numberCell(each.advantage),
    ...partNames.map((name) => ({
      text: each.parts.find((part) => part.name === name)?.value ?? null,
      style: "number",
    })),
    lengthCell(each),
    { text: each.snippet, style: "text" },
  ]);
  const header = ["Episode", "Return", "Advantage", ...partNames, "Length", "Its last words"];
  const tones = rollouts.map((each) => (each === shown ? "chosen" : "plain"));
  const cut = size > rollouts.length ? `These are ${rollouts.length} of them, from the best to the worst.` : "";
  return card(
    `Its group of ${counted(size, "rollout")}`,
    drawTable({ header, rows, tones, is_in_order: true }, "group"),
    cut,
    true,
  );
}
