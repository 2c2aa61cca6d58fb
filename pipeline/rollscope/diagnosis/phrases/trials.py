"""The phrases of each selected trial, and the table of them."""

from collections.abc import Iterator
from dataclasses import dataclass

from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.phrases.counting import Phrase, counted_phrases
from rollscope.diagnosis.phrases.mining import candidates_in
from rollscope.diagnosis.phrases.responses import Responses, sample_of
from rollscope.errors import InsufficientDataError, listing
from rollscope.notices import Notice
from rollscope.query.notices import data_notices
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session

MOST_PHRASES = 20
COLUMNS = {
    "phrase": "VARCHAR",
    "first_share": "DOUBLE",
    "last_share": "DOUBLE",
    "since": "BIGINT",
    "advantage": "DOUBLE",
    "ci_low": "DOUBLE",
    "ci_high": "DOUBLE",
    "groups": "BIGINT",
    "episode_id": "BIGINT",
    "run": "VARCHAR",
    "trial": "VARCHAR",
}
_OF_TRIAL = """
SELECT episode_id, _group, coalesce(total_reward, 'NaN') AS reward, coalesce(iteration, 0) AS iteration,
    iteration IS NOT NULL AS is_placed
FROM _phrase_responses WHERE run = $run AND trial IS NOT DISTINCT FROM $trial ORDER BY _group, episode_id"""


@dataclass(frozen=True)
class Speech:
    """What the policy of one trial said."""

    trial: TrialId
    phrases: list[Phrase]
    responses: int
    # How many of them the phrases were looked for in. None if in all, and in full.
    sampled: int | None
    is_held_out: bool
    policies: int
    # The first and last of the early iterations, and of the late ones. Empty if there are not two iterations.
    windows: tuple[tuple[int, int], ...]
    has_siblings: bool
    are_commonest: bool

    @property
    def name(self) -> str:
        run, trial = self.trial
        return run if trial in (None, run) else f"{run}/{trial}"


def speeches_in(session: Session, rows: str, parameters: dict[str, object] | None = None) -> Iterator[Speech]:
    """For each trial in which the policy wrote something. `rows` is a query for episodes."""
    selected = f"WITH _selected AS NOT MATERIALIZED ({rows}) FROM _responses_of_trials('_selected')"
    session.fetch(f"CREATE OR REPLACE TEMP TABLE _phrase_responses AS {selected}", parameters)
    trials = "SELECT run, trial, is_held_out, count(DISTINCT policy) FROM _phrase_responses GROUP BY ALL ORDER BY ALL"
    for run, trial, is_held_out, policies in session.fetch(trials):
        sample = sample_of(session, Responses.of(*session.arrays(_OF_TRIAL, {"run": run, "trial": trial}).values()))
        if sample is None:
            continue
        candidates = candidates_in(sample, MOST_PHRASES)
        responses = sample.population
        yield Speech(
            trial=TrialId(run, trial),
            phrases=counted_phrases(session, sample, candidates),
            responses=len(responses),
            sampled=None if sample.is_whole else len(sample.drawn),
            is_held_out=is_held_out,
            policies=policies,
            windows=_windows(responses),
            has_siblings=responses.has_siblings,
            are_commonest=candidates.are_commonest,
        )


def _windows(responses: Responses) -> tuple[tuple[int, int], ...]:
    if not responses.has_course:
        return ()
    early, late = responses.iterations[: responses.window], responses.iterations[-responses.window :]
    return (int(early[0]), int(early[-1])), (int(late[0]), int(late[-1]))


def phrases(session: Session, selection: Selection) -> tuple[Result, list[Speech]]:
    """The selection is of episodes."""
    speeches = list(speeches_in(session, *session.selected(selection)))
    if not speeches:
        remedy = (
            "Check --run and --where."
            if selection.where or selection.runs
            else "Point it at dumped rollouts, or at a table with the columns prompt, response and reward."
        )
        raise InsufficientDataError(
            f"No selected episode has text that the policy wrote, so there are no phrases. {remedy}"
        )
    found = [(phrase, speech.trial) for speech in speeches for phrase in speech.phrases]
    if len(speeches) > 1:
        found.sort(key=lambda each: -each[0].strength)
    records = [vars(phrase) | trial._asdict() | {"episode_id": phrase.episode_ids[0]} for phrase, trial in found]
    notices = [*data_notices(session, selection, ("episodes", "texts")), *sampling_notices(speeches)]
    return Result.of(COLUMNS, records, [*notices, *_limits(speeches)]), speeches


def sampling_notices(speeches: list[Speech]) -> list[Notice]:
    sampled = [speech for speech in speeches if speech.sampled]
    if not sampled:
        return []
    drawn, responses = sum(each.sampled or 0 for each in sampled), sum(each.responses for each in sampled)
    where = f"a seeded sample of {drawn:,} of {responses:,} responses"
    if drawn == responses:
        where = "only the start and the end of very long responses"
    message = f"Phrases were looked for in {where}, so a rare one may be missing. Their figures are of all the text."
    return [Notice("phrases-sampled", message, "info")]


def _limits(speeches: list[Speech]) -> Iterator[Notice]:
    def about(code: str, affected: list[Speech], sentence: str) -> Iterator[Notice]:
        if affected:
            names = f"{listing((each.name for each in affected), 3)}: " if len(speeches) > 1 else ""
            yield Notice(code, names + sentence, "info")

    yield from about(
        "phrases-one-iteration",
        [each for each in speeches if not each.windows],
        "The responses do not span two iterations, so first_share and since are unknown, and last_share is of all. "
        "If a table's column counts the steps of training, read it with --column iteration=NAME.",
    )
    yield from about(
        "phrases-no-siblings",
        [each for each in speeches if not each.has_siblings],
        "No group has two responses with a reward, so the advantage of a phrase is unknown.",
    )
    yield from about(
        "phrases-commonest",
        [each for each in speeches if each.are_commonest and each.phrases],
        "No phrase is shown to earn advantage, so these are only the commonest.",
    )
    yield from about(
        "phrases-none",
        [each for each in speeches if not each.phrases],
        "No phrase spread or earned advantage by more than chance would explain.",
    )
    yield from about(
        "phrases-policies-pooled",
        [each for each in speeches if each.policies > 1],
        "The responses of several policies are taken together. Pass --where \"policy = '...'\" to see one.",
    )
