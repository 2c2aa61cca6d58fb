// The pages that show one of many at a time: an env's episodes, and a run's time.

import { link, viewed } from "../address.js";
import { panel } from "../blocks.js";
import { choice, chosenAmong } from "../controls.js";
import { element } from "../dom.js";
import { counted } from "../format.js";
import { slot } from "../slots.js";
import { ask } from "../source.js";

export function episodesPage() {
  const optionsOf = ({ scopes }) =>
    scopes.map(({ id, name, episodes }) => [id, `${name} (${counted(episodes, "episode")})`]);
  const toRollouts = (scope) => link({ page: "rollouts", scope }, "Its rollouts");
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
    return {
      options,
      chosen:
        viewed().get(name) ??
        chosenAmong(
          name,
          options.map(([value]) => value),
        ),
    };
  };
  const drawChoice = ({ options, chosen }) =>
    element(
      "div",
      { class: "controls" },
      options.length > 1 && choice(name, label, options, chosen),
      besideChoice(chosen),
    );
  const chosenOf = async () => (await stateOf()).chosen ?? null;
  const drawPanel = (chosen) => chosen !== null && panel(() => questionOf(chosen), "Reading…");
  return [slot(stateOf, drawChoice), slot(chosenOf, drawPanel)];
}
