// A slot is a part of the page that is drawn from a state, and drawn again only when that state has changed.

import { element, replaceInPlace } from "./dom.js";
import { Unreachable } from "./source.js";

const slots = new Set();
let busy = 0;

// `stateOf` may wait for answers, and gives plain data. `waiting` stands there until it first has.
export function slot(stateOf, draw, waiting = null) {
  const box = element("div", { class: "slot" }, waiting && element("p", { class: "waiting" }, waiting));
  const made = { box, stateOf, draw, drawn: null, turn: 0 };
  slots.add(made);
  update(made);
  return box;
}

export function refresh() {
  for (const each of slots) {
    if (each.box.isConnected) update(each);
    else slots.delete(each);
  }
}

// The body's data-drawn says whether any work is left, and the event "drawn" that the last has ended.
export async function whileBusy(work) {
  busy += 1;
  delete document.body.dataset.drawn;
  try {
    await work();
  } finally {
    busy -= 1;
    if (busy === 0) {
      document.body.dataset.drawn = "all";
      dispatchEvent(new Event("drawn"));
    }
  }
}

function update(each) {
  each.turn += 1;
  const turn = each.turn;
  return whileBusy(async () => {
    try {
      const state = await each.stateOf();
      const signature = JSON.stringify(state);
      if (turn !== each.turn || signature === each.drawn) return;
      each.drawn = signature;
      replaceInPlace(each.box, each.draw(state));
    } catch (error) {
      // Where the server cannot be reached, the header says so, and what is drawn stays.
      if (turn !== each.turn || (error instanceof Unreachable && each.drawn && each.box.hasChildNodes())) return;
      each.drawn = null;
      each.box.replaceChildren(element("p", { class: "failure", role: "alert" }, error.message));
    }
  });
}
