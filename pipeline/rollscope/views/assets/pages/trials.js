// A sweep: its settings, best first, and its trials with the params that differ.

import { panel } from "../blocks.js";

export function trialsPage() {
  return [
    panel(() => ({ panel: "settings" }), "Ranking the settings…"),
    panel(() => ({ panel: "trials" }), "Reading the trials…"),
  ];
}
