// Lines with bands. Smoothing draws over the raw line, which stays.

import { number, share } from "../format.js";
import { marksOn } from "./marks.js";
import { axis, colour, inert, wholeTicks } from "./theme.js";

// More lines than this get no legend and no bands, and those of one colour are drawn as one path.
export const FEW_LINES = 12;
const MARKED_POINTS = 40;
const LOG_SCALE = { type: "log", minorloglabels: "complete" };

// `look` has the weight of the smoothing, from 0 to below 1, and whether the scale is logarithmic.
export function drawLines(chart, look) {
  const { smoothing = 0, isLog = false } = look;
  const lines = chart.series.map((series) => ({ ...series, logged: series.y, y: smoothed(series.y, smoothing) }));
  const areFew = lines.length <= FEW_LINES;
  const together = areFew ? lines.map((line) => [line]) : [...Map.groupBy(lines, (line) => line.colour).values()];
  const marked = marksOn(chart, lines);
  const traces = [
    ...(areFew ? lines.flatMap((line) => bandTraces(line, smoothing)) : []),
    ...together.flatMap((group) => rawTraces(group, smoothing, areFew)),
    ...together.map((group) => lineTrace(chart, group, areFew, marked)),
    ...together.flatMap((group) => [...ringTraces(chart, group), ...crossTraces(chart, group)]),
    ...marked.traces,
  ];
  const scale = chart.share ? { tickformat: ".0%", range: [-0.03, 1.03] } : isLog ? LOG_SCALE : {};
  // Plotly would draw a line to such a value as a plunge. A band that reaches them does fill down to the axis.
  for (const trace of traces.filter((each) => isLog && !chart.share && !each.fill)) {
    trace.y = trace.y.map((y) => (y > 0 ? y : null));
  }
  const layout = {
    showlegend: areFew && lines.length > 1,
    xaxis: axis(chart.x, wholeTicks(lines.flatMap((line) => [...line.x, ...(line.partial?.x ?? [])]))),
    yaxis: axis(chart.y, { exponentformat: "e", minexponent: 5, ...scale }),
    ...marked.layout,
  };
  return { traces, layout };
}

// An exponential moving average that does not lean towards 0 at its start. A gap stays one.
function smoothed(values, weight) {
  let sum = 0;
  let total = 0;
  return values.map((value) => {
    if (value === null) return null;
    sum = weight * sum + value;
    total = weight * total + 1;
    return sum / total;
  });
}

function legendGroup(line) {
  return `${line.colour} ${line.name}`;
}

// Several lines as one path with gaps between them. `owners` has each point's line and its place there.
function onePath(lines) {
  const path = { x: [], y: [], owners: [] };
  for (const line of lines) {
    for (const [place, x] of line.x.entries()) {
      path.x.push(x);
      path.y.push(line.y[place]);
      path.owners.push([line, place]);
    }
    path.x.push(null);
    path.y.push(null);
    path.owners.push(null);
  }
  return path;
}

function lineTrace(chart, group, areFew, marked) {
  const [line] = group;
  const { x, y, owners } = onePath(group);
  const hasMarkers = areFew ? line.x.length <= MARKED_POINTS : group.every((each) => each.x.length === 1);
  return {
    x,
    y,
    name: inert(line.name),
    legendgroup: legendGroup(line),
    mode: hasMarkers ? "lines+markers" : "lines",
    marker: { size: 5 },
    opacity: areFew ? 1 : 0.7,
    line: {
      color: colour(line.colour),
      width: areFew ? 2 : 1,
      dash: line.dashed ? "dot" : "solid",
      shape: chart.holds ? "hv" : "linear",
    },
    // The pointer finds a line's point before the diamond that covers it.
    about: (place) => {
      const point = aboutPoint(chart, ...owners[place]);
      const finding = marked.aboutAt(x[place], y[place]);
      return finding ? { lines: [...finding.lines, ...point.lines], link: finding.link } : point;
    },
  };
}

function rawTraces(group, smoothing, areFew) {
  const raw = group.map((line) => line.raw ?? (smoothing > 0 && { x: line.x, y: line.logged })).filter(Boolean);
  if (!raw.length) return [];
  const { x, y } = onePath(raw);
  const line = { color: colour(group[0].colour), width: 1 };
  const faint = { opacity: areFew ? 0.3 : 0.15, showlegend: false, legendgroup: legendGroup(group[0]) };
  return [{ x, y, mode: "lines", line, meta: "raw", ...faint }];
}

// One outline for each unbroken stretch, so that nothing is shaded where the band is unknown.
function bandTraces(line, smoothing) {
  if (!line.low) return [];
  const [low, high] = [smoothed(line.low, smoothing), smoothed(line.high, smoothing)];
  const stretches = [[]];
  for (const place of low.keys()) {
    if (low[place] === null || high[place] === null) stretches.push([]);
    else stretches.at(-1).push(place);
  }
  const outlines = stretches.filter((places) => places.length > 0);
  return outlines.map((places) => ({
    x: [...places, ...places.toReversed()].map((place) => line.x[place]),
    y: [...places.map((place) => high[place]), ...places.toReversed().map((place) => low[place])],
    mode: "lines",
    line: { width: places.length > 1 ? 0 : 6, color: `${colour(line.colour)}40` },
    fill: "toself",
    fillcolor: `${colour(line.colour)}22`,
    showlegend: false,
    legendgroup: legendGroup(line),
  }));
}

// The points that lack some of their line's trials.
function ringTraces(chart, group) {
  const partial = group.filter((line) => line.partial).map(({ name, link, partial }) => ({ name, link, ...partial }));
  if (!partial.length) return [];
  const { x, y, owners } = onePath(partial);
  return [
    {
      x,
      y,
      name: inert(group[0].name),
      mode: "markers",
      marker: { size: 5, symbol: "circle-open", color: colour(group[0].colour) },
      showlegend: group[0].x.length === 0,
      legendgroup: legendGroup(group[0]),
      about: (place) => aboutPoint(chart, ...owners[place]),
    },
  ];
}

// A value that is not finite stands at the height of the last one that is.
function crossTraces(chart, group) {
  const crosses = group.flatMap((line) =>
    (line.unsound ?? []).map((x) => {
      const height = line.y.findLast((y, place) => y !== null && line.x[place] <= x);
      return { x, y: height ?? line.y.find((y) => y !== null) ?? 0, line };
    }),
  );
  if (!crosses.length) return [];
  return [
    {
      x: crosses.map((each) => each.x),
      y: crosses.map((each) => each.y),
      mode: "markers",
      marker: { size: 8, symbol: "x", color: colour(group[0].colour) },
      showlegend: false,
      legendgroup: legendGroup(group[0]),
      about: (place) => {
        const { x, line } = crosses[place];
        const link = line.x.includes(x) ? linkOfPoint(chart, line, line.x.indexOf(x)) : null;
        return { lines: [line.name, `${chart.x}: ${number(x)}`, "NaN, infinite or no number"], link };
      },
    },
  ];
}

function aboutPoint(chart, line, place) {
  const shown = chart.share ? share : number;
  const value = (line.logged ?? line.y)[place];
  const link = linkOfPoint(chart, line, place);
  const lines = [
    chart.series.length > 1 && line.name,
    `${chart.x}: ${number(line.x[place])}`,
    link && link.last > link.first && `Iterations ${number(link.first)} to ${number(link.last)}`,
    `${chart.y || "Value"}: ${shown(value)}`,
    line.y[place] !== value && `Smoothed: ${shown(line.y[place])}`,
    (line.low?.[place] ?? null) !== null && `Band: ${number(line.low[place])} to ${number(line.high[place])}`,
    line.notes?.[place],
  ];
  return { lines, link };
}

function linkOfPoint(chart, line, place) {
  if (!line.link) return null;
  const first = line.first?.[place] ?? line.x[place];
  const last = line.last?.[place] ?? first + (chart.window ?? 1) - 1;
  // A logged value sums up what happened since the one before it.
  const before = chart.is_logged && place > 0 ? (line.last ?? line.first ?? line.x)[place - 1] : first - 1;
  return { page: "rollouts", ...line.link, first: Math.min(first, before + 1), last };
}
