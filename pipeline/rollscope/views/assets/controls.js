// Form controls, each of which shows and changes one name in the address.

import { adjust, viewed } from "./address.js";
import { element } from "./dom.js";

// `options` has pairs of a value and its label. `alsoChanged` is for what the choice makes meaningless, as a zoom.
export function choice(name, label, options, chosen, alsoChanged = () => ({})) {
  const onchange = (event) => adjust({ ...alsoChanged(), [name]: event.target.value });
  const items = options.map(([value, text]) => element("option", { value, selected: value === chosen }, text));
  return element("label", {}, label, element("select", { id: `control.${name}`, onchange }, items));
}

export function field(name, label, attributes, alsoChanged = () => ({})) {
  // Text counts once it is entered, and a slider as it moves.
  const listener = attributes.type === "range" ? "oninput" : "onchange";
  const input = element("input", {
    id: `control.${name}`,
    ...attributes,
    value: viewed().get(name) ?? attributes.value,
    [listener]: (event) => adjust({ ...alsoChanged(), [name]: event.target.value }),
  });
  return element("label", {}, label, input);
}

export function toggle(name, label, alsoChanged = () => ({})) {
  const onchange = (event) => adjust({ ...alsoChanged(), [name]: event.target.checked ? "1" : null });
  const box = element("input", { type: "checkbox", id: `control.${name}`, checked: viewed().has(name), onchange });
  return element("label", { class: "inline" }, box, label);
}

// A change for each of the address's names that begin so, which takes it out.
export function cleared(prefix) {
  return Object.fromEntries([...viewed().keys()].filter((name) => name.startsWith(prefix)).map((name) => [name, null]));
}

// The value in the address if it is one of these, or else the first.
export function chosenAmong(name, values) {
  return values.includes(viewed().get(name)) ? viewed().get(name) : values[0];
}
