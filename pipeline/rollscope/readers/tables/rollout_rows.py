"""Home-made tables with a prompt, a response and a reward in each row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.columns import IDENTITY, PAYLOAD, candidates, chosen_roles, normal
from rollscope.readers.llm.episodes import BY_ID, BY_TEXT, with_defaults
from rollscope.readers.llm.records import Decoded, Layout
from rollscope.readers.llm.texts import BlockTexts, texts_of
from rollscope.readers.values import convert
from rollscope.schema.arrow import is_list, is_text

# The first of these that a table has counts. `answer` is not among them, since it is as often the right one.
_PROMPTS = ("prompt", "question", "problem", "query", "instruction", "input")
_RESPONSES = ("response", "completion", "model_output", "generation", "generated_text", "output")
_LAYOUT = Layout(None, "prompt", "response", {})
# With one of these, something else than the step says what a row is.
_SETTLING = ("total_reward", "episode_key", "terminated", "done", *PAYLOAD)


@dataclass(frozen=True)
class TextColumns:
    prompt: str | None
    response: str

    @classmethod
    def found(cls, schema: pa.Schema) -> Self | None:
        response = _first_of(_RESPONSES, schema)
        return cls(_first_of(_PROMPTS, schema), response) if response else None

    @property
    def names(self) -> list[str]:
        return [self.prompt, self.response] if self.prompt else [self.response]

    def read(self, table: pa.Table, *, are_stored: bool) -> BlockTexts:
        prompts = table[self.prompt] if self.prompt else pa.chunked_array([pa.nulls(len(table), pa.string())])
        responses = table[self.response]
        if not is_list(prompts.type) and not is_list(responses.type):
            texts = prompts.cast(pa.string()).combine_chunks(), responses.cast(pa.string()).combine_chunks()
            block = Decoded((), [], texts)
        else:
            block = Decoded((), pa.table({"prompt": prompts, "response": responses}).to_pylist())
        return texts_of(block, _LAYOUT, are_stored=are_stored, are_tokenized=False)


@dataclass(frozen=True)
class TrainingSteps:
    """A table with responses, whose step may count the steps of training, and not the turns of an episode."""

    step: str
    reward: str
    # The columns whose values must be the same too, for a row to repeat the step of the one before.
    scope: tuple[str, ...]
    has_iteration: bool

    @classmethod
    def suspected(cls, names: list[str], columns: Mapping[str, str]) -> Self | None:
        """None if other columns, or the user's choices, settle what a row is."""
        chosen = chosen_roles(columns)
        if chosen.keys() & {"reward", "step", "iteration"} or any(chosen.get(role) for role in _SETTLING):
            return None
        steps, rewards = candidates("step", names), candidates("reward", names)
        if len(steps) != 1 or len(rewards) != 1 or any(candidates(role, names) for role in _SETTLING):
            return None
        scope = [name for role in IDENTITY for name in candidates(role, names)]
        scope += [chosen[role] for role in IDENTITY if chosen.get(role) in names]
        return cls(steps[0], rewards[0], tuple(scope), bool(candidates("iteration", names)))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.step, *self.scope]))

    @property
    def roles(self) -> dict[str, str]:
        """Those with which each row is a rollout."""
        return {"total_reward": self.reward} | ({} if self.has_iteration else {"iteration": self.step})

    def are_shown_by(self, tables: Iterable[pa.Table]) -> bool:
        """No episode has a step twice. Steps 0 and 1 show nothing, since each may start an episode."""
        last_row: list[pa.Table] = []
        for table in tables:
            rows = pa.concat_tables([*last_row, table.select(self.columns)])
            steps = np.asarray(convert(rows[self.step], pa.float64()).values.to_numpy())
            repeats = (steps[1:] == steps[:-1]) & (steps[1:] > 1)
            for name in self.scope:
                values = pc.fill_null(convert(rows[name], pa.string()).values, "")
                repeats &= pc.equal(values[1:], values[:-1]).to_numpy()
            if repeats.any():
                return True
            last_row = [rows.slice(max(0, len(rows) - 1))]
        return False


def with_groups_and_lengths(episodes: pa.Table, texts: BlockTexts) -> pa.Table:
    """As in a trainer's dump: a group is the responses to one prompt, and a length is in characters."""
    names = episodes.column_names
    episodes = with_defaults(episodes, prompt_id=texts.facts["_prompt_hash"])
    basis = BY_ID if "group_id" in names or "prompt_id" in names else BY_TEXT
    episodes = with_defaults(episodes, group_id=episodes["prompt_id"], group_basis=basis)
    if "length" in names:
        return episodes
    return with_defaults(episodes, length=texts.facts["response_chars"], length_unit="chars")


def _first_of(wanted: tuple[str, ...], schema: pa.Schema) -> str | None:
    names = {normal(column.name): column.name for column in schema if _holds_text(column.type)}
    return next((names[name] for name in wanted if name in names), None)


def _holds_text(kind: pa.DataType) -> bool:
    """Plain text, or a list of messages."""
    if is_list(kind):
        return bool(pa.types.is_struct(kind.value_type) and "role" in kind.value_type.names)
    return is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)
