// Marks each finding on the lines of its trial, where it begins.

import { refresh, whileBusy } from "../slots.js";
import { ask } from "../source.js";
import { inert, themed } from "./theme.js";

const MOST_LABELLED = 3;
// The height of a row of labels, and about how much of a plot's height that is.
const LABEL_PIXELS = 14;
const LABEL_SHARE = 0.1;
let marks = [];

export function knownMarks() {
  return marks;
}

// No chart waits for this, since a diagnosis can take much longer than a curve.
export function loadMarks() {
  return whileBusy(async () => {
    const answer = await ask({ panel: "findings" }).catch(() => null);
    if (answer && JSON.stringify(answer.marks) !== JSON.stringify(marks)) {
      marks = answer.marks;
      refresh();
    }
  });
}

// A problem is marked on every curve of its trial, and a note only on the curve that it is about.
export function marksOn(chart, lines) {
  const isWanted = (mark) =>
    chart.only_mark ? mark.name === chart.only_mark : mark.is_problem || mark.metric === chart.metric;
  const byTrial = Map.groupBy(marks.filter(isWanted), (mark) => mark.trial);
  const placed = lines.flatMap((line) => {
    const own = (line.trials ?? []).flatMap((trial) => byTrial.get(trial) ?? []);
    return own.flatMap((mark) => placedOn(line, mark, chart));
  });
  if (!placed.length) return { traces: [], layout: {}, aboutAt: () => null };

  const aboutAt = (x, y) => {
    const here = placed.filter((each) => each.x === x && each.y === y);
    const told = here.flatMap(({ name, since, trial_name }) => [`${name}, since iteration ${since}`, trial_name]);
    return here.length ? { lines: [...new Set(told)], link: here[0].link } : null;
  };
  const trace = {
    x: placed.map((each) => each.x),
    y: placed.map((each) => each.y),
    mode: "markers",
    showlegend: false,
    cliponaxis: false,
    marker: { symbol: "diamond", size: 10, color: placed.map(markColour), line: { width: 1, color: themed("--card") } },
    about: (place) => aboutAt(placed[place].x, placed[place].y),
  };
  const onsets = [...Map.groupBy(placed, (each) => each.x).values()].sort((a, b) => a[0].x - b[0].x);
  const labelled = onsets.length <= MOST_LABELLED ? onsets : [];
  return { traces: [trace], layout: { shapes: labelled.map(onsetRule), ...labelsAbove(labelled) }, aboutAt };
}

// Above the plot, where they cover no line, and each in a row of its own. A label stands only at its first onset.
function labelsAbove(onsets) {
  const namesOf = (together) => [...new Set(together.map((mark) => mark.name))].join(", ");
  const annotations = [...Map.groupBy(onsets, namesOf)].map(([names, [[mark]]], row) => ({
    text: inert(names),
    font: { size: 11, color: markColour(mark) },
    showarrow: false,
    x: mark.x,
    xanchor: "auto",
    y: 1,
    yref: "paper",
    yanchor: "bottom",
    yshift: 2 + LABEL_PIXELS * row,
  }));
  const rows = annotations.length;
  return {
    annotations,
    margin: { t: 24 + LABEL_PIXELS * Math.max(0, rows - 1) },
    legend: { y: 1.02 + LABEL_SHARE * rows },
  };
}

// At the first point that reaches the onset. On an axis of iterations, the onset itself is its x.
function placedOn(line, mark, chart) {
  const reached = (x, place) => line.last?.[place] ?? line.first?.[place] ?? x + (chart.window ?? 1) - 1;
  const place = line.x.findIndex((x, each) => reached(x, each) >= mark.since);
  if (place < 0 || (place === 0 && (line.first?.[0] ?? line.x[0]) > mark.since + 1)) return [];
  const y = line.y[place] ?? line.y.slice(0, place).findLast((value) => value !== null) ?? null;
  return [{ ...mark, x: line.first ? line.x[place] : mark.since, y }];
}

function markColour(mark) {
  return themed(mark.is_problem ? "--bad" : "--doubtful");
}

function onsetRule([mark]) {
  const line = { color: markColour(mark), width: 1, dash: "dash" };
  return { type: "line", x0: mark.x, x1: mark.x, yref: "paper", y0: 0, y1: 1, line, layer: "below" };
}
