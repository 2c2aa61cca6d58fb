// A table that sorts and filters. Both are kept in the address, under the table's key.

import { adjust, link, viewed } from "./address.js";
import { element, replaceInPlace } from "./dom.js";
import { counted, includesText } from "./format.js";

const FILTERED_FROM = 9;
const ROWS_AT_FIRST = 200;
const COLLATOR = new Intl.Collator("en", { numeric: true });

export function drawTable(table, key) {
  const rows = table.rows.map((cells, place) => ({ cells, tone: table.tones?.[place], pick: table.picks?.[place] }));
  const grid = element("table");
  const below = element("div", { class: "row" });
  const state = { table, key, rows, redraw };

  function redraw() {
    const shown = sortedRows(state, filteredRows(state));
    const body = element(
      "tbody",
      {},
      shown.slice(0, mostRows(key)).map((row) => bodyRow(state, row)),
    );
    replaceInPlace(grid, [element("thead", {}, headRow(state)), body]);
    replaceInPlace(below, belowTable(state, shown));
  }

  redraw();
  const scroll = {
    class: table.is_in_order ? "scroll whole" : "scroll",
    id: `scroll.${key}`,
    tabindex: 0,
    role: "group",
    "aria-label": table.title || "Table",
  };
  return [rows.length >= FILTERED_FROM && !table.is_in_order && filterBox(state), element("div", scroll, grid), below];
}

function mostRows(key) {
  return viewed().has(`all.${key}`) ? Number.POSITIVE_INFINITY : ROWS_AT_FIRST;
}

function filterBox({ key, redraw }) {
  return element("input", {
    type: "search",
    id: `filter.${key}`,
    class: "filter",
    placeholder: "Filter: a word, or column=value, column>value, column<value",
    "aria-label": "Filter the table",
    value: viewed().get(`filter.${key}`),
    oninput: (event) => {
      adjust({ [`filter.${key}`]: event.target.value });
      redraw();
    },
  });
}

function filteredRows({ table, key, rows }) {
  const terms = (viewed().get(`filter.${key}`) ?? "").replace(/\s*([=<>])\s*/g, "$1").split(/\s+/);
  return rows.filter(({ cells }) => terms.every((term) => meetsTerm(table.header, cells, term)));
}

function meetsTerm(header, cells, term) {
  const [, name, sign, wanted] = term.match(/^(.+?)([=<>])(.+)$/) ?? [];
  const exact = header.findIndex((heading) => heading.toLowerCase() === name?.toLowerCase());
  const cell = name && cells[exact >= 0 ? exact : header.findIndex((heading) => includesText(heading, name))];
  if (!cell) return cells.some((each) => includesText(each.text ?? "", term));
  if (sign === "=") return cell.order === Number(wanted) || cell.text?.toLowerCase() === wanted.toLowerCase();
  if ((cell.order ?? null) === null) return false;
  return sign === ">" ? cell.order > Number(wanted) : cell.order < Number(wanted);
}

// A heading, after a minus for the greatest first.
function sortOf({ table, key }) {
  const given = viewed().get(`sort.${key}`) ?? "";
  if (table.header.includes(given)) return { column: table.header.indexOf(given), sign: 1 };
  return { column: given.startsWith("-") ? table.header.indexOf(given.slice(1)) : -1, sign: -1 };
}

// Unknown cells come last, whichever way.
function sortedRows(state, rows) {
  const { column, sign } = sortOf(state);
  if (column < 0) return rows;
  return rows.toSorted(({ cells: these }, { cells: those }) => {
    const [one, other] = [these[column], those[column]];
    if (one.text === null || other.text === null) return (one.text === null) - (other.text === null);
    if ("order" in one !== "order" in other) return "order" in one ? -1 : 1;
    return sign * ("order" in one ? one.order - other.order : COLLATOR.compare(one.text, other.text));
  });
}

function headRow(state) {
  const { table, key, rows, redraw } = state;
  const sort = sortOf(state);
  const headings = table.header.map((heading, column) => {
    const isNumber = rows.some(({ cells }) => cells[column].style === "number");
    const isSorted = sort.column === column;
    const onclick = () => {
      const isDescending = isSorted ? sort.sign > 0 : isNumber;
      adjust({ [`sort.${key}`]: isDescending ? `-${heading}` : heading });
      redraw();
    };
    const order = isSorted && (sort.sign > 0 ? "ascending" : "descending");
    const canSort = rows.length > 1 && !table.is_in_order;
    const label = canSort ? element("button", { id: `sort.${key}.${column}`, onclick }, heading) : heading;
    return element("th", { class: isNumber ? "number" : "name", scope: "col", "aria-sort": order }, label);
  });
  return element("tr", {}, table.picks?.length > 0 && element("th", { "aria-label": "Ticked" }), headings);
}

function bodyRow(state, { cells, tone, pick }) {
  return element("tr", { class: tone }, pick && pickCell(state, pick, cells[0].text), cells.map(bodyCell));
}

function bodyCell({ text, style, link: view, tone }) {
  if (text === null) return element("td", { class: `unknown ${style}`, title: "unknown" }, "–");
  const content = view ? link(view, text) : text;
  const classes = tone ? `${style} ${tone}` : style;
  return element("td", { class: classes }, style === "prose" ? element("div", {}, content) : content);
}

function pickedTrials() {
  return new Set(viewed().get("trials")?.split(","));
}

function pickCell({ redraw }, pick, name) {
  const onchange = (event) => {
    const picked = pickedTrials();
    if (event.target.checked) picked.add(pick);
    else picked.delete(pick);
    adjust({ trials: [...picked].join(",") });
    redraw();
  };
  const box = { type: "checkbox", id: `pick.${pick}`, checked: pickedTrials().has(pick), "aria-label": name, onchange };
  return element("td", {}, element("input", box));
}

function belowTable(state, shown) {
  const { table, key, rows, redraw } = state;
  const showAll = () => {
    adjust({ [`all.${key}`]: "1" });
    redraw();
  };
  const picked = pickedTrials().size ? [...pickedTrials()] : shown.map((row) => row.pick);
  const overlay = { page: "curves", by: "trial", trials: picked.length < rows.length ? picked.join(",") : null };
  const count = (shown.length < rows.length ? `${shown.length} of ` : "") + counted(rows.length, "row");
  const which = pickedTrials().size ? "ticked trial" : "trial";
  return [
    rows.length >= FILTERED_FROM && !table.is_in_order && element("span", { role: "status" }, count),
    shown.length > mostRows(key) && element("button", { onclick: showAll }, `Show all ${counted(shown.length, "row")}`),
    table.picks?.length > 0 && picked.length > 0 && link(overlay, `Curves of ${counted(picked.length, which)}`),
  ];
}
