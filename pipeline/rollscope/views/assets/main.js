// The frame around the pages. Under a server, it also follows the store.

import { addressOf, adjust, viewed } from "./address.js";
import { drawWarnings } from "./blocks.js";
import { forgetCharts } from "./charts/chart.js";
import { loadMarks } from "./charts/marks.js";
import { PREFERS_DARK, theme } from "./charts/theme.js";
import { element, nodesOf } from "./dom.js";
import { moment } from "./format.js";
import { curvesPage } from "./pages/curves.js";
import { overviewPage } from "./pages/overview.js";
import { rolloutPage } from "./pages/rollout.js";
import { rolloutsPage } from "./pages/rollouts.js";
import { episodesPage, timePage } from "./pages/scopes.js";
import { trialsPage } from "./pages/trials.js";
import { searchBox } from "./search.js";
import { refresh, slot, whileBusy } from "./slots.js";
import { ask, poll, REPORT } from "./source.js";

const POLL_MS = 1000;
// Each with its label in the bar, and whether the data has anything for it.
const PAGES = new Map([
  ["overview", { draw: overviewPage, label: "Overview", isOffered: () => true }],
  ["curves", { draw: curvesPage, label: "Curves", isOffered: (index) => index.metrics.length > 0 }],
  ["trials", { draw: trialsPage, label: "Trials", isOffered: (index) => index.trials.length > 1 }],
  ["episodes", { draw: episodesPage, label: "Episodes", isOffered: (index) => index.scopes.length > 0 }],
  ["rollouts", { draw: rolloutsPage, label: "Rollouts", isOffered: (index) => index.scopes.length > 0 }],
  ["rollout", { draw: rolloutPage, isOffered: () => false }],
  ["time", { draw: timePage, label: "Time", isOffered: (index) => index.timed_runs.length > 0 }],
]);
let server = { status: "", warnings: [] };

function pageName() {
  return PAGES.has(viewed().get("page")) ? viewed().get("page") : "overview";
}

function showPage() {
  const main = document.getElementById("main");
  forgetCharts();
  const troubles = slot(() => server.warnings, drawWarnings);
  main.replaceChildren(troubles, ...nodesOf(PAGES.get(pageName()).draw()));
  applyView();
}

function applyView() {
  document.documentElement.dataset.theme = theme();
  refresh();
}

async function titleState() {
  const { title, facts, newest } = await ask({ panel: "index" });
  const ofPage = REPORT ? `Written ${moment(REPORT.written)}` : server.status;
  return { title, facts, dates: [ofPage, newest ? `Newest data ${moment(newest)}` : "The data has no date"] };
}

function drawTitle({ title, facts, dates }) {
  document.title = title;
  return [
    element("h1", {}, title),
    element("p", {}, facts.join(" · ")),
    element("p", { class: "dates" }, dates.join(" · ")),
  ];
}

async function barState() {
  const index = await ask({ panel: "index" });
  const offered = [...PAGES].filter(([, page]) => page.isOffered(index));
  return { pages: offered.map(([name, { label }]) => [name, label]), current: pageName(), theme: theme() };
}

function drawBar({ pages, current, theme: shown }) {
  const links = pages.map(([page, label]) => {
    const isCurrent = page === current || (page === "rollouts" && current === "rollout");
    return element("a", { id: `page.${page}`, href: addressOf({ page }), "aria-current": isCurrent && "page" }, label);
  });
  const other = shown === "dark" ? "light" : "dark";
  const onclick = () => adjust({ theme: other });
  return [
    links,
    element(
      "button",
      { id: "theme", "aria-label": `Switch to ${other} mode`, onclick },
      other === "dark" ? "Dark" : "Light",
    ),
  ];
}

async function follow() {
  const before = JSON.stringify(server);
  try {
    const { hasNews, status, warnings } = await poll();
    server = { status, warnings };
    if (hasNews) loadMarks();
    if (hasNews || before !== JSON.stringify(server)) refresh();
  } catch (error) {
    const text = `The server does not answer, so what is shown may be out of date. (${error.message})`;
    server = { status: "Not following", warnings: [{ text, severity: "error" }] };
    if (before !== JSON.stringify(server)) refresh();
  }
  setTimeout(follow, POLL_MS);
}

// A new view opens at its top. One that the history returns to opens where it was left, once it is that long again.
function restoreScrolling() {
  const [top, address] = [history.state?.top, location.href];
  scrollTo(0, 0);
  if (top) addEventListener("drawn", () => location.href === address && scrollTo(0, top), { once: true });
}

async function start() {
  document.documentElement.dataset.theme = theme();
  if (REPORT) await loadMarks();
  else await follow();
  document.getElementById("header").append(slot(titleState, drawTitle), searchBox());
  document.getElementById("pages").append(slot(barState, drawBar));
  const where = REPORT ? " Commands run in the folder in which the report was made." : "";
  document.getElementById("footer").append(`Made by rollscope. A dash is unknown, not zero.${where}`);
  showPage();

  addEventListener("adjust", applyView);
  PREFERS_DARK.addEventListener("change", applyView);
  addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""));
  addEventListener("hashchange", () => {
    const wasInPage = document.activeElement.closest("main, .search");
    showPage();
    restoreScrolling();
    if (wasInPage) document.getElementById("main").focus({ preventScroll: true });
  });
}

whileBusy(start);
