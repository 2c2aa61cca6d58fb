"""From a run of tokens to the phrase that it is part of."""

from collections.abc import Sequence

import numpy as np

from rollscope.diagnosis.curves import Integers
from rollscope.diagnosis.phrases.words import BREAK, Tokens

MOST_WORDS = 8
# Two runs of tokens are one phrase if the longer is in this share of the responses that have the shorter.
_SAME = 0.9
_LONGEST_PASSAGE = 200
_SENTENCE_ENDS = frozenset(".!?\u3002\uff01\uff1f")
_SEPARATORS = frozenset(".,;:\u3001\u3002\uff0c\uff1a\uff1b")


def extent_of(tokens: Tokens, starts: Integers, length: int) -> tuple[int, int, Integers]:
    """The passage that nearly always surrounds a run: its tokens before the start and from it, and its places."""
    fewest = _SAME * tokens.texts_with(starts)
    before, after = 0, length
    while after < _LONGEST_PASSAGE and len(longer := _agreeing(tokens, starts, after, fewest)):
        starts, after = longer, after + 1
    while before < _LONGEST_PASSAGE and len(longer := _agreeing(tokens, starts, -before - 1, fewest)):
        starts, before = longer, before + 1
    return before, after, starts


def _agreeing(tokens: Tokens, starts: Integers, offset: int, fewest: float) -> Integers:
    """The starts that have the commonest token at this offset. None of them if they are in too few responses."""
    neighbours = tokens.codes[starts + offset]
    codes, counts = np.unique(neighbours, return_counts=True)
    commonest = codes[np.argmax(counts)]
    agreeing: Integers = starts[neighbours == commonest]
    return agreeing if commonest != BREAK and tokens.texts_with(agreeing) >= fewest else agreeing[:0]


def repeated_in(run: list[int]) -> list[int] | None:
    """The shortest part that a run repeats from end to end."""
    return next((run[:size] for size in range(1, len(run) // 2 + 1) if run[size:] == run[:-size]), None)


def phrase_in(tokens: Tokens, passage: list[int], responses: int) -> tuple[int, ...] | None:
    """The first few words that stand for a passage, which is in so many responses. They are in hardly any others."""

    def is_particular(part: Sequence[int]) -> bool:
        return _SAME * tokens.texts_with(tokens.starts_of(part)) <= responses

    sentences = _sentences(tokens, passage)
    # What is said all the time is no part of a new phrase, even if the phrase always follows it.
    particular = [place for place, sentence in enumerate(sentences) if is_particular(sentence)]
    if particular:
        passage = [code for sentence in sentences[particular[0] : particular[-1] + 1] for code in sentence]
    for start in range(len(passage)):
        end = start + 1
        while end < len(passage) and tokens.words_in(passage[start : end + 1]) < MOST_WORDS + 1:
            end += 1
        for part in (_stripped(tokens, passage[start:end]), passage[start:end]):
            if part and is_particular(part):
                return tuple(part)
    return None


def _sentences(tokens: Tokens, passage: list[int]) -> list[list[int]]:
    sentences: list[list[int]] = [[]]
    for code in passage:
        sentences[-1].append(code)
        if tokens.spelled(code) in _SENTENCE_ENDS:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def _stripped(tokens: Tokens, part: list[int]) -> list[int]:
    kept = [place for place, code in enumerate(part) if tokens.spelled(code) not in _SEPARATORS]
    return part[kept[0] : kept[-1] + 1] if kept else []
