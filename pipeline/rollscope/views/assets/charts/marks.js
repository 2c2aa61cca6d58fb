// Marks each finding on the lines of its trial, where it begins.

import { refresh, whileBusy } from "../slots.js";
import { ask } from "../source.js";
import { inert, themed } from "./theme.js";

const MOST_LABELLED = 3;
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
  const ends = lines.flatMap((line) => (line.x.length ? [line.x[0], line.x.at(-1)] : []));
  const middle = (Math.min(...ends) + Math.max(...ends)) / 2;
  const annotations = labelled.map((together, place) => onsetLabel(together, place, together[0].x > middle));
  return { traces: [trace], layout: { shapes: labelled.map(onsetRule), annotations }, aboutAt };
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

function onsetLabel(together, place, isLate) {
  const names = [...new Set(together.map((mark) => mark.name))].join(", ");
  const font = { size: 11, color: markColour(together[0]) };
  const position = { x: together[0].x, yref: "paper", y: 1, yshift: -15 * place, yanchor: "top" };
  // Beside the rule, on which the diamond stands.
  const side = isLate ? { xanchor: "right", xshift: -7 } : { xanchor: "left", xshift: 7 };
  return { text: inert(names), font, showarrow: false, ...position, ...side };
}
