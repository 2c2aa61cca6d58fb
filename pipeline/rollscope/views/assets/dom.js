// Makes elements. Text only ever becomes a text node, so that nothing from the data is read as markup.

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value === true) made.setAttribute(name, "");
    else if (isPresent(value)) made.setAttribute(name, value);
  }
  made.append(...nodesOf(children));
  return made;
}

// Children may be nested lists, and one that is false or missing is left out.
export function nodesOf(children) {
  return [children].flat(Number.POSITIVE_INFINITY).filter(isPresent);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

// What stands between two backticks is set as code.
export function sentence(text) {
  return text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? element("code", {}, part) : part));
}

export function commandLine(text) {
  return element("code", { class: "command" }, text);
}

export function aside(...children) {
  return element("p", { class: "caption" }, children);
}

// Replaces an element's children, and keeps the focus, typing, scrolling and folding of those that have an id.
export function replaceInPlace(parent, children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const before = [...parent.querySelectorAll(".scroll[id], details[id]")].map((each) => ({
    id: each.id,
    kept: each.tagName === "DETAILS" ? { open: each.open } : { scrollTop: each.scrollTop, scrollLeft: each.scrollLeft },
  }));
  parent.replaceChildren(...nodesOf(children));
  for (const { id, kept } of before) Object.assign(document.getElementById(id) ?? {}, kept);
  const successor = focused?.id && document.getElementById(focused.id);
  if (!successor) return;
  if (focused.matches("[type=search], [type=number]")) successor.value = focused.value;
  successor.focus({ preventScroll: true });
  if (focused.type === "search") successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}
