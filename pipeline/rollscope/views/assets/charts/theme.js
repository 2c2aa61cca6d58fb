// Colours, and what all charts' axes have in common.

import { viewed } from "../address.js";

export const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");
// Each can be told from the others on white and on black.
const COLOURS = [
  "#3b7ddd",
  "#e8812b",
  "#1fa67a",
  "#d0508f",
  "#8a68dc",
  "#b09314",
  "#22a8c6",
  "#d9534f",
  "#6fa82e",
  "#808b9b",
];

export function theme() {
  const chosen = viewed().get("theme");
  if (chosen === "dark" || chosen === "light") return chosen;
  return PREFERS_DARK.matches ? "dark" : "light";
}

export function colour(place) {
  return COLOURS[place % COLOURS.length];
}

// One of the style sheet's, such as "--ink".
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

// Plotly reads tags and entities in every label, so all text that it draws goes through this.
export function inert(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function axis(title, more = {}) {
  return {
    title: { text: inert(title), standoff: 8, font: { size: 12 } },
    type: "linear",
    ticklabelstandoff: 3,
    gridcolor: themed("--grid"),
    linecolor: themed("--line"),
    zeroline: false,
    automargin: true,
    exponentformat: "SI",
    ...more,
  };
}

// Where a range is short, Plotly would put ticks between whole numbers.
export function wholeTicks(values) {
  const isShort = values.every((each) => Number.isInteger(each) && Math.abs(each - values[0]) < 8);
  return isShort ? { dtick: 1 } : {};
}
