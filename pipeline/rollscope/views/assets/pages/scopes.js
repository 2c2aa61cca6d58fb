// The pages that show one of many at a time: an env's episodes, and a run's time.

import { link, viewed } from "../address.js";
import { panel } from "../blocks.js";
import { choice } from "../controls.js";
import { element } from "../dom.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";

export function episodesPage() {
  // The labels have no counts, which would close the open list whenever a job adds an episode.
  const optionsOf = ({ scopes }) => scopes.map(({ id, name }) => [id, name]);
  const toRollouts = (scope) => link({ page: "rollouts", scope }, "List these episodes' rollouts");
  return oneOfMany("scope", "Env or run", optionsOf, (scope) => ({ panel: "scope", scope }), toRollouts);
}

export function timePage() {
  const optionsOf = ({ timed_runs }) => timed_runs.map((run) => [run, run]);
  return oneOfMany(
    "run",
    "Run",
    optionsOf,
    (run) => ({ panel: "time", run }),
    () => null,
  );
}

function oneOfMany(name, label, optionsOf, questionOf, besideChoice) {
  const stateOf = async () => {
    const options = optionsOf(await ask({ panel: "index" }));
    // One that the address names stays, so that a link to what is gone does not show another in its place.
    const chosen = viewed().get(name) ?? options[0]?.[0] ?? null;
    return { options, chosen, isKnown: options.some(([value]) => value === chosen) };
  };
  const drawChoice = ({ options, chosen, isKnown }) =>
    element(
      "div",
      { class: "controls" },
      options.length > (isKnown ? 1 : 0) && choice(name, label, isKnown ? options : [["", ""], ...options], chosen),
      isKnown && besideChoice(chosen),
    );
  const chosenOf = async () => {
    const { chosen, isKnown } = await stateOf();
    return isKnown ? chosen : null;
  };
  const absent = element("p", { class: "card" }, `This data has no such ${label.toLowerCase()}.`);
  const drawPanel = (chosen) => (chosen === null ? absent : panel(() => questionOf(chosen), "Reading…"));
  return [slot(stateOf, drawChoice), slot(chosenOf, drawPanel)];
}
