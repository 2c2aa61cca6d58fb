"""Recognises rollout dumps that have no reader, which the general readers would take for tables of steps."""

from collections.abc import Collection

_FORMATS = (
    ("a NeMo-RL rollout dump", {"idx", "content", "rewards"}),
    ("a SkyRL evaluation dump", {"input_prompt", "output_response", "score"}),
    ("a traces.jsonl of verifiers or prime-rl", {"id", "traces", "env"}),
    ("a traces.jsonl of verifiers or prime-rl", {"id", "traces", "ok"}),
)


def refusal(keys: Collection[str]) -> str | None:
    """What a file with these keys is and what to do about it, if it is such a dump."""
    for name, marks in _FORMATS:
        if marks.issubset(keys):
            return (
                f"this is {name}, which rollscope does not read. Convert it to JSON Lines with one response on each "
                "line, under verl's keys: input, output, score, step and, to name its group, uid"
            )
    return None
