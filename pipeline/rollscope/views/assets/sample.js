// Answers about rollouts from the sample that a report holds, in the form in which a server answers from its store.

import { includesText } from "./format.js";

const SAMPLE_PAGE = 25;
const ORDERS = {
  latest: (rollout) => -(rollout.iteration ?? Number.NEGATIVE_INFINITY),
  earliest: (rollout) => rollout.iteration ?? Number.POSITIVE_INFINITY,
  best: (rollout) => -(rollout.reward ?? Number.NEGATIVE_INFINITY),
  worst: (rollout) => rollout.reward ?? Number.POSITIVE_INFINITY,
  longest: (rollout) => -(rollout.length ?? Number.NEGATIVE_INFINITY),
};

export function sampledGroup(sample, id) {
  return sample.groups.find((group) => group.rollouts.some((rollout) => `${rollout.id}` === id));
}

export function sampledList(sample, question) {
  let found = sample.groups.flatMap((group) => group.rollouts.filter((each) => fits(each, group, question)));
  let nearest = null;
  if ("first" in question || "last" in question) {
    const gap = ({ iteration }) => Math.max(question.first - iteration || 0, iteration - question.last || 0, 0);
    found = found.filter((each) => each.iteration !== null).sort((a, b) => gap(a) - gap(b));
    if (found.length && gap(found[0]) > 0) nearest = found[0].iteration;
    found = found.filter((each) => (nearest === null ? gap(each) === 0 : each.iteration === nearest));
  }
  const place = Object.hasOwn(ORDERS, question.order) ? ORDERS[question.order] : ORDERS.latest;
  found.sort((a, b) => place(a) - place(b) || b.id - a.id);
  const offset = Number(question.offset) || 0;
  return { episodes: found.slice(offset, offset + SAMPLE_PAGE), total: found.length, nearest, page: SAMPLE_PAGE };
}

function fits(rollout, group, { scope, series, trials, split, least, most, text }) {
  if (scope && rollout.scope !== scope) return false;
  if (series && rollout.series !== series) return false;
  if (trials && !trials.includes(rollout.trial)) return false;
  if (split && rollout.is_validation !== (split === "validation")) return false;
  if ((least || most) && rollout.reward === null) return false;
  if (rollout.reward < Number(least) || rollout.reward > Number(most)) return false;
  return !text || [...group.prompt, ...rollout.messages].flatMap(textsOf).some((each) => includesText(each, text));
}

function textsOf({ reasoning, content, calls = [] }) {
  return [reasoning, content, ...calls.flatMap((call) => [call.tool, call.arguments, call.result])].filter(Boolean);
}
