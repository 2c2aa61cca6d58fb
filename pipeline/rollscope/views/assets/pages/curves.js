// Curves of any signal, logged name or part of the reward, with the controls that they share.

import { adjust, link, viewed, viewedRange } from "../address.js";
import { card, drawWarnings, notInFile } from "../blocks.js";
import { chartState, drawChart } from "../charts/chart.js";
import { FEW_LINES } from "../charts/lines.js";
import { choice, chosenAmong, cleared, field, toggle } from "../controls.js";
import { element, replaceInPlace } from "../dom.js";
import { counted, includesText } from "../format.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";

const EVERY_ENV = "all envs";
const UNKNOWN_ENV = "unknown env";
const KINDS_OF_METRIC = { signal: "Signals", part: "Parts of the reward", logged: "Logged names" };
const MOST_LISTED = 300;
const MOST_AT_FIRST = 12;

export function curvesPage() {
  const chosen = async () => chosenMetrics(await ask({ panel: "index" }));
  const listed = async () => (await ask({ panel: "index" })).metrics;
  const drawCards = (names) => element("div", { class: "cards" }, names.map(curveCard));
  const charts = element("div", {}, slot(controlsState, drawControls), slot(chosen, drawCards));
  return element("div", { class: "with-side" }, slot(listed, drawMetricList), charts);
}

export function curveCard(metric) {
  return slot(() => curveState(metric), drawCurve, `Reading ${metric}…`);
}

function chosenMetrics({ metrics }) {
  if (viewed().has("metric") || viewed().has("none")) return viewed().getAll("metric");
  const main = metrics.filter((metric) => metric.is_main);
  return (main.length ? main : metrics).slice(0, MOST_AT_FIRST).map((metric) => metric.name);
}

// What the address asks for, with the defaults filled in. The first env is that of the first trial that is shown.
function curveView(index) {
  const trials = viewed().get("trials");
  const shown = index.trials.filter((trial) => !trials || trials.includes(trial.key));
  const envs = [...new Set(shown.map((trial) => trial.env || UNKNOWN_ENV))];
  const by = chosenAmong("by", index.groupings);
  return {
    by,
    trials: by === "trial" ? trials : null,
    envs,
    env: envs.length > 1 ? chosenAmong("env", [...envs, EVERY_ENV]) : EVERY_ENV,
    along: index.has_times ? chosenAmong("along", ["steps", "time"]) : "steps",
  };
}

async function curveState(metric) {
  const index = await ask({ panel: "index" });
  const listed = index.metrics.find((each) => each.name === metric);
  if (!listed) return { metric, isAbsent: true };
  const { by, trials, env, envs, along } = curveView(index);
  const [first, last] = viewedRange("zoom") ?? [null, null];
  const ofEnv = env === EVERY_ENV ? null : env === UNKNOWN_ENV ? "" : env;
  const answer = await ask({ panel: "curve", metric, by, along, env: ofEnv, trials, first, last });
  if (!answer) return { index };

  const [{ blocks, warnings }] = answer.sections;
  const nameFilter = viewed().get("lines") ?? "";
  const isShown = (line) =>
    (ofEnv === null || line.env === ofEnv) &&
    (!trials || trials.includes(line.trials[0])) &&
    includesText(line.name, nameFilter);
  let series = blocks[0]?.data.series.filter(isShown) ?? [];
  if (ofEnv === null && envs.length > 1)
    series = series.map((line) => ({ ...line, name: `${line.env} · ${line.name}` }));
  if (series.length <= FEW_LINES && new Set(series.map((line) => line.colour)).size < series.length) {
    series = series.map((line, place) => ({ ...line, colour: place }));
  }
  const smoothing = Math.min(0.99, Math.max(0, Number(viewed().get("smooth")) || 0));
  const title = listed.title + (ofEnv ? ` on ${ofEnv}` : "");
  const chart = blocks[0] && { ...blocks[0], data: { ...blocks[0].data, series } };
  return { metric, title, chart, warnings, look: { smoothing, isLog: viewed().has("log") }, charts: chartState() };
}

function drawCurve({ isAbsent, index, metric, title, chart, warnings, look }) {
  if (isAbsent) return card(metric, element("p", {}, "This data has no such metric."));
  if (index) return notInFile(index);
  if (!chart?.data.series.length) {
    const reset = viewedRange("zoom") && element("button", { onclick: () => adjust(cleared("zoom")) }, "Reset zoom");
    return card(title, [drawWarnings(warnings), element("p", {}, "No line is left in this view. ", reset)]);
  }
  const { series } = chart.data;
  const notes = [
    chart.caption,
    series.length > FEW_LINES &&
      `${counted(series.length, "line")}: hover names each, and up to ${FEW_LINES} get bands.`,
    look.isLog &&
      series.some((line) => line.y.some((y) => y !== null && y <= 0)) &&
      "A log scale omits values up to 0.",
  ];
  const drawn = drawChart(chart, `curve.${metric}`, { ...look, xKey: "zoom", height: 300 });
  return card(title, [drawn, drawWarnings(warnings)], notes.filter(Boolean).join(" "));
}

async function controlsState() {
  const index = await ask({ panel: "index" });
  const { groupings, has_times } = index;
  return { groupings, has_times, hasRollouts: index.scopes.length > 0, zoom: viewedRange("zoom"), ...curveView(index) };
}

function drawControls({ groupings, has_times, hasRollouts, zoom, by, trials, env, envs, along }) {
  const asOptions = (values) => values.map((value) => [value, value]);
  const axes = [
    ["steps", "steps"],
    ["time", "wall time"],
  ];
  const [first, last] = zoom && along === "steps" ? [Math.ceil(zoom[0]), Math.floor(zoom[1])] : [];
  const allTrials = () => adjust({ trials: null });
  return element(
    "div",
    { class: "controls" },
    envs.length > 1 && choice("env", "Env", asOptions([...envs, EVERY_ENV]), env, () => cleared("zoom")),
    groupings.length > 1 && choice("by", "A line for each", asOptions(groupings), by, () => cleared("zoom.y")),
    has_times && choice("along", "Along", axes, along, () => cleared("zoom")),
    field("smooth", "Smoothing", { type: "range", min: 0, max: 0.99, step: 0.01, value: 0 }),
    groupings.length > 1 && field("lines", "Only lines named", { type: "search", size: 12 }),
    toggle("log", "Log scale", () => cleared("zoom.y")),
    trials &&
      element(
        "button",
        { id: "all-trials", onclick: allTrials },
        `Only ${counted(trials.split(",").length, "trial")} ×`,
      ),
    hasRollouts && link({ page: "rollouts", trials, first, last }, "Rollouts in view"),
  );
}

function drawMetricList(metrics) {
  const list = element("div", { class: "scroll", id: "metric-list" });
  const redraw = () => replaceInPlace(list, metricBoxes(metrics));
  const oninput = (event) => {
    adjust({ find: event.target.value });
    redraw();
  };
  const filter = { type: "search", id: "find", placeholder: "Find a metric", "aria-label": "Find a metric", oninput };
  redraw();
  return element(
    "details",
    { class: "card side", id: "metrics", open: matchMedia("(min-width: 900px)").matches },
    element("summary", {}, counted(metrics.length, "metric")),
    element("input", { ...filter, value: viewed().get("find") }),
    list,
  );
}

function metricBoxes(metrics) {
  const fitting = metrics.filter((metric) => includesText(metric.name, viewed().get("find") ?? ""));
  const box = ({ name }) => {
    const onchange = (event) => {
      const others = chosenMetrics({ metrics }).filter((each) => each !== name);
      const names = event.target.checked ? [name, ...others] : others;
      adjust({ metric: names, none: names.length ? null : "1" });
    };
    const checked = chosenMetrics({ metrics }).includes(name);
    const input = element("input", { type: "checkbox", id: `metric.${name}`, checked, onchange });
    return element("label", { class: "inline" }, input, name);
  };
  const byKind = Map.groupBy(fitting.slice(0, MOST_LISTED), (metric) => metric.kind);
  return [
    [...byKind].map(([kind, ofKind]) => [element("h4", {}, KINDS_OF_METRIC[kind]), ofKind.map(box)]),
    fitting.length > MOST_LISTED && element("p", { class: "caption" }, "Type a part of its name to find any other."),
  ];
}
