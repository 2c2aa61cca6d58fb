// One profiled iteration at a time: a lane for each rank, with tasks and the micro-batches inside them.

import { adjust, viewed } from "../address.js";
import { element } from "../dom.js";
import { number } from "../format.js";
import { axis, colour, inert, themed } from "./theme.js";

const PASSES = new Map([
  ["FP", { name: "forward", tint: "#ffffff" }],
  ["BP", { name: "backward", tint: "#2a3342" }],
  ["micro-batch", { name: "micro-batch", tint: "#b4bcc8" }],
]);
const MOST_NAMED_LANES = 24;
// On a phone, the legend has one entry in a row.
const STACKED_LEGEND_PIXELS = 130;

// Each iteration has a zoom of its own.
export function chosenIteration(chart) {
  return chart.views.find((view) => view.name === viewed().get("iteration")) ?? chart.views[0];
}

export function iterationButtons(chart) {
  const buttons = chart.views.map((view, place) => {
    const isChosen = view === chosenIteration(chart);
    const onclick = () => adjust({ iteration: view.name });
    return element("button", { id: `iteration.${place}`, "aria-pressed": `${isChosen}`, onclick }, view.name);
  });
  return element("div", { class: "row" }, buttons);
}

export function drawTimeline(chart) {
  const view = chosenIteration(chart);
  const lanes = view.lanes.length;
  // Categories, unlike fixed ticks, are thinned to fit and come back on zooming in.
  const names = madeDistinct(view.lanes.map(inert));
  const tasks = [...new Set(chart.views.flatMap((each) => each.series.map((series) => series.task)))];
  // Later series are drawn on top. So the longest tasks come first, as they may hold shorter ones, and passes last.
  const longest = (series) => (series.kind === "task" ? Math.max(...series.duration_ns) : -1);
  const inOrder = view.series.toSorted((a, b) => longest(b) - longest(a));
  const traces = inOrder.map((series) => barsOf(series, view, names, tasks.indexOf(series.task)));
  for (const trace of traces)
    trace.showlegend = trace === traces.find((each) => each.legendgroup === trace.legendgroup);

  const ends = view.series.flatMap((series) => series.offset_ns.map((at, place) => at + series.duration_ns[place]));
  const range = [0, Math.max(0, ...ends) / 1e9];
  const categories = { type: "category", categoryorder: "array", categoryarray: names, range: [lanes - 0.5, -0.5] };
  const layout = {
    height: timelineHeight(lanes) + (matchMedia("(max-width: 600px)").matches ? STACKED_LEGEND_PIXELS : 0),
    barmode: "overlay",
    showlegend: true,
    uniformtext: { mode: "hide", minsize: 10 },
    xaxis: axis("Seconds since the iteration's first task", { range, exponentformat: "none" }),
    yaxis: axis("", { ...categories, showgrid: false, ticklabelstandoff: 6, nticks: 33 }),
  };
  return { traces, layout };
}

// A task fills its lane and bears its name. Its passes lie in the lane's lower part.
function barsOf(series, view, names, taskNumber) {
  const pass = PASSES.get(series.kind);
  const isNamed = !pass && names.length <= MOST_NAMED_LANES;
  const about = (place) => {
    const [offset, duration] = [series.offset_ns[place] / 1e9, series.duration_ns[place] / 1e9];
    const what = pass ? `${pass.name} in ${series.task}` : series.task;
    const lane = view.lanes[series.lanes[place]];
    return { lines: [what, `${series.role} · ${lane}`, `${number(duration)} s, from ${number(offset)} s`] };
  };
  return {
    type: "bar",
    orientation: "h",
    name: inert(pass?.name ?? series.task),
    legendrank: pass ? Number.MAX_SAFE_INTEGER : taskNumber,
    legendgroup: pass ? series.kind : `task ${taskNumber}`,
    y: series.lanes.map((lane) => names[lane]),
    base: series.offset_ns.map((ns) => ns / 1e9),
    x: series.duration_ns.map((ns) => ns / 1e9),
    width: pass ? 0.22 : 0.86,
    offset: pass ? 0.18 : -0.43,
    text: isNamed ? series.lanes.map(() => inert(series.task)) : [],
    textposition: "inside",
    textangle: 0,
    insidetextanchor: "start",
    textfont: { size: 11, color: "#ffffff" },
    marker: {
      color: pass?.tint ?? colour(taskNumber),
      line: { color: pass ? "#2a3342" : themed("--card"), width: names.length > 32 ? 0.2 : 0.5 },
    },
    about,
  };
}

// Plotly merges categories of the same name, so each repeat gets one more zero-width space.
function madeDistinct(names) {
  const timesSeen = new Map();
  return names.map((name) => {
    const repeats = timesSeen.get(name) ?? 0;
    timesSeen.set(name, repeats + 1);
    return name + "\u200b".repeat(repeats);
  });
}

// A lane gets 56 pixels until they fill 440. From there lanes get thinner, down to 10, and then the chart grows.
function timelineHeight(lanes) {
  const [margins, lowest, highest] = [120, 100, 780];
  const wanted = Math.min(lanes * 56, Math.max(440, lanes * 10));
  return margins + Math.max(lowest, Math.min(wanted, highest));
}
