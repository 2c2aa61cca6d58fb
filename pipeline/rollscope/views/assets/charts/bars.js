// Means with whiskers, histograms, and stacks of time.

import { number, share } from "../format.js";
import { axis, colour, inert, themed, wholeTicks } from "./theme.js";

const LANE_PIXELS = 26;
const ROLES = ["ActorRollout", "Actor", "Reference", "Critic", "Trainer", "Reward"];

export function drawRanges(chart) {
  const traces = chart.series.map((series, lane) => {
    const tint = series.colour === null ? themed("--soft") : colour(series.colour);
    const hasWhiskers = series.low !== null;
    const reach = { array: [series.high - series.mean_reward], arrayminus: [series.mean_reward - series.low] };
    const lines = [
      series.name,
      `Mean return: ${number(series.mean_reward)}`,
      hasWhiskers && `Whiskers: ${number(series.low)} to ${number(series.high)}`,
      series.note,
    ];
    return {
      x: [series.mean_reward],
      y: [lane],
      mode: "markers",
      marker: { size: series.is_best ? 16 : 11, symbol: series.is_best ? "star" : "circle", color: tint },
      error_x: { visible: hasWhiskers, symmetric: false, color: tint, width: 7, ...reach },
      about: () => ({ lines, link: { page: "rollouts", ...series.link } }),
    };
  });
  const names = chart.series.map(({ name, verdict }) => `${inert(verdict ? `${name} (${verdict})` : name)} `);
  const lanes = { tickvals: [...names.keys()], ticktext: names, range: [names.length - 0.5, -0.5], fixedrange: true };
  const height = Math.max(280, 80 + LANE_PIXELS * names.length);
  return { traces, layout: { height, showlegend: false, xaxis: axis("Mean return"), yaxis: axis("", lanes) } };
}

export function drawHistogram(chart) {
  const areSeveral = chart.series.length > 1;
  const traces = chart.series.map((series) => {
    const total = series.counts.reduce((sum, count) => sum + count);
    const about = (place) => {
      const count = series.counts[place];
      const amount = `${number(count)} of ${number(total)} (${share(count / total)})`;
      const within = chart.is_of_returns ? returnsIn(chart.edges, place) : { order: "longest" };
      const lines = [areSeveral && series.name, `${chart.x}: ${chart.labels[place]}`, amount];
      return { lines, link: { page: "rollouts", ...series.link, ...within } };
    };
    return {
      type: "bar",
      name: inert(series.name),
      marker: { color: colour(series.colour) },
      x: series.counts.map((_, place) => chart.edges[place] / 2 + chart.edges[place + 1] / 2),
      y: series.counts.map((count) => (areSeveral ? count / total : count)),
      about,
    };
  });
  const yaxis = areSeveral
    ? axis("Share of episodes", { tickformat: ".0%" })
    : axis("Episodes", wholeTicks(traces[0].y));
  return { traces, layout: { showlegend: areSeveral, bargap: 0.12, xaxis: axis(chart.x, { showgrid: false }), yaxis } };
}

// A return on an edge is in the bucket that begins there, and only the last bucket has its end too.
function returnsIn(edges, place) {
  const [least, end] = [edges[place], edges[place + 1]];
  return { least, most: place + 2 === edges.length ? end : end - (end - least) * 1e-9 };
}

export function drawStack(chart) {
  const roles = [...new Set([...ROLES, ...chart.series.map((series) => series.role)])];
  const traces = chart.series.map((series) => ({
    type: "bar",
    name: inert(series.role),
    x: chart.x,
    y: series.y,
    marker: { color: series.role === "unattributed" ? themed("--line") : colour(roles.indexOf(series.role)) },
    about: (place) => ({ lines: [series.role, `Iteration ${chart.x[place]}`, `${number(series.y[place])} s`] }),
  }));
  const ticks = chart.packed ? { type: "category" } : wholeTicks(chart.x);
  const layout = {
    barmode: "stack",
    bargap: chart.x.length < 6 ? 0.5 : 0.15,
    showlegend: true,
    xaxis: axis("Iteration", { showgrid: false, ...ticks }),
    yaxis: axis("Seconds", { exponentformat: "none" }),
  };
  return { traces, layout };
}
