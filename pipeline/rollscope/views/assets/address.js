// The view is the part of the address after the #, so that a link reopens it.

import { element } from "./dom.js";

export function viewed() {
  return new URLSearchParams(location.hash.slice(1));
}

// Changes the view within a page. A value may be a list, and one that is null or empty takes its name out.
export function adjust(changes) {
  history.replaceState(history.state, "", `#${withChanges(viewed(), changes)}`);
  dispatchEvent(new Event("adjust"));
}

// The address of another view. Only the theme carries over.
export function addressOf(view) {
  return `#${withChanges(new URLSearchParams(), { ...view, theme: viewed().get("theme") })}`;
}

// The address of this view with some changes.
export function addressWith(changes) {
  return `#${withChanges(viewed(), changes)}`;
}

export function link(view, ...children) {
  return element("a", { href: addressOf(view) }, children);
}

// Such as the "10,20" of a zoom. Anything else is null.
export function viewedRange(name) {
  const ends = (viewed().get(name) ?? "").split(",").map(Number.parseFloat);
  return ends.length === 2 && ends.every(Number.isFinite) ? ends : null;
}

function withChanges(view, changes) {
  for (const [name, value] of Object.entries(changes)) {
    view.delete(name);
    for (const each of [value].flat()) {
      if (each !== null && each !== undefined && each !== "") view.append(name, each);
    }
  }
  return view;
}
