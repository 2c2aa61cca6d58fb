// Puts any kind of chart on the page: its hover, its clicks, and its zoom, which is kept in the address.

import { addressOf, adjust, viewed, viewedRange } from "../address.js";
import { element, nodesOf } from "../dom.js";
import { whileBusy } from "../slots.js";
import { ask } from "../source.js";
import { drawHistogram, drawRanges, drawStack } from "./bars.js";
import { drawLines } from "./lines.js";
import { knownMarks } from "./marks.js";
import { theme, themed } from "./theme.js";
import { chosenIteration, drawTimeline, iterationButtons } from "./timeline.js";

const KINDS = {
  lines: drawLines,
  ranges: drawRanges,
  histogram: drawHistogram,
  stack: drawStack,
  timeline: drawTimeline,
};
const CONFIG = {
  displaylogo: false,
  showTips: false,
  doubleClick: false,
  modeBarButtons: [["zoom2d", "pan2d", "toImage"]],
};
const TIP_GAP = 14;
const DOUBLE_CLICK_MS = 300;

// By key, each chart's element and what it was last drawn from. An element is kept, so that hidden lines stay hidden.
const boards = new Map();
const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const drawnWidth = target._fullLayout?.width;
    if (drawnWidth && contentRect.width && Math.abs(contentRect.width - drawnWidth) > 1) Plotly.Plots.resize(target);
  }
});
let drawing = Promise.resolve();

// All that charts are drawn from besides their data. A slot with charts has it in its state.
export function chartState() {
  const zooms = [...viewed()].filter(([name]) => name.startsWith("zoom"));
  return { theme: theme(), zooms, iteration: viewed().get("iteration"), marks: knownMarks() };
}

export function forgetCharts() {
  for (const { node } of boards.values()) {
    resizing.unobserve(node);
    Plotly.purge(node);
  }
  boards.clear();
  document.getElementById("tip").hidden = true;
}

// `look.xKey` names the zoom of the x axis, where several charts share one.
export function drawChart(chart, key, look = {}) {
  const isTimeline = chart.kind === "timeline";
  const ownKey = isTimeline ? `${key}.${chosenIteration(chart.data).name}` : key;
  const zoomKeys = { xaxis: look.xKey ?? `zoom.x.${ownKey}`, yaxis: `zoom.y.${ownKey}` };
  if (!boards.has(key)) boards.set(key, { node: element("div", { class: "chart" }), isListening: false });
  const board = Object.assign(boards.get(key), KINDS[chart.kind](chart.data, look), { zoomKeys });
  board.node.style.minHeight = `${board.layout.height ?? look.height ?? 280}px`;
  board.layout.height ??= look.height ?? 280;
  // One at a time, with a pause in which the browser paints.
  drawing = drawing.then(() => new Promise((resume) => setTimeout(resume))).then(() => paint(board, key));
  whileBusy(() => drawing);

  const isZoomed = Object.values(zoomKeys).some(viewedRange);
  const reset = element(
    "button",
    { class: "reset", id: `reset.${key}`, onclick: () => resetZoom(board) },
    "Reset zoom",
  );
  return [isTimeline && iterationButtons(chart.data), isZoomed && reset, board.node];
}

async function paint(board, key) {
  if (boards.get(key) !== board || !board.node.isConnected) return;
  const hidden = new Set(
    board.node.data?.filter((trace) => trace.visible === "legendonly").map((trace) => trace.legendgroup),
  );
  const traces = board.traces.map(({ about, ...trace }) => ({
    ...trace,
    hoverinfo: about ? "none" : "skip",
    visible: hidden.has(trace.legendgroup) ? "legendonly" : true,
  }));
  try {
    await Plotly.react(board.node, traces, layoutOf(board), CONFIG);
    if (!board.isListening) listen(board);
  } catch (error) {
    board.node.textContent = `This chart could not be drawn: ${error}`;
    console.error(error);
  }
}

function layoutOf({ layout, zoomKeys }) {
  const zoomed = Object.entries(zoomKeys).map(([name, key]) => {
    const range = viewedRange(key) ?? layout[name].range;
    const ticks = viewedRange(key) ? { dtick: undefined } : {};
    return [name, { ...layout[name], ...ticks, range: range && [...range], autorange: !range }];
  });
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themed("--soft") },
    paper_bgcolor: themed("--card"),
    plot_bgcolor: themed("--card"),
    modebar: { bgcolor: themed("--card"), color: themed("--soft"), activecolor: themed("--ink") },
    hovermode: "closest",
    // A finger scrolls the page, unless zooming is chosen in the chart's bar.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    margin: { l: 10, r: 10, t: 24, b: 10, ...layout.margin },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", ...layout.legend },
    ...Object.fromEntries(zoomed),
  };
}

function listen(board) {
  const { node } = board;
  const tip = document.getElementById("tip");
  const aboutOf = ({ points: [point] }) => board.traces[point.curveNumber].about(point.pointNumber);
  let hoveredLink = null;
  let pressedLink = null;
  let leaving = null;
  board.isListening = true;
  resizing.observe(node);

  node.on("plotly_hover", async (hover) => {
    const { lines, link } = aboutOf(hover);
    hoveredLink = link;
    const leads = link && (await hasRollouts());
    tip.replaceChildren(
      ...nodesOf([...lines, leads && "Click for its rollouts"]).map((line) => element("div", {}, line)),
    );
    tip.hidden = false;
    tip.style.left = `${Math.max(0, Math.min(hover.event.clientX + TIP_GAP, innerWidth - tip.offsetWidth - TIP_GAP))}px`;
    tip.style.top = `${Math.min(hover.event.clientY + TIP_GAP, innerHeight - tip.offsetHeight - TIP_GAP)}px`;
  });
  node.on("plotly_unhover", () => {
    hoveredLink = null;
    tip.hidden = true;
  });
  // Plotly loses a click that comes just after a move, so the link is also noted as the button goes down.
  node.addEventListener("pointerdown", () => {
    pressedLink = hoveredLink;
  });
  node.on("plotly_click", (click) => {
    pressedLink = aboutOf(click).link;
  });
  node.addEventListener("click", async () => {
    const link = pressedLink;
    if (!link || !(await hasRollouts())) return;
    // A second click makes it a reset of the zoom.
    leaving = setTimeout(() => location.assign(addressOf(link)), DOUBLE_CLICK_MS);
  });
  node.on("plotly_doubleclick", () => {
    pressedLink = null;
    clearTimeout(leaving);
    resetZoom(board);
  });
  node.on("plotly_relayout", (changes) => {
    const moved = Object.entries(board.zoomKeys).filter(([name]) => `${name}.range[0]` in changes);
    const rangeOf = (name) => node.layout[name].range.map((end) => Number(end.toPrecision(10))).join(",");
    if (moved.length) adjust(Object.fromEntries(moved.map(([name, key]) => [key, rangeOf(name)])));
  });
}

function resetZoom({ zoomKeys }) {
  adjust({ [zoomKeys.xaxis]: null, [zoomKeys.yaxis]: null });
}

async function hasRollouts() {
  return (await ask({ panel: "index" })).scopes.length > 0;
}
