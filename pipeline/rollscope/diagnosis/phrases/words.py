"""What a word is: how text is cut into tokens, and the pattern that finds the same tokens in text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rollscope.diagnosis.curves import Integers

# In scripts without spaces, each character is a token. So is each sign.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTER = rf"[\w--{_UNSPACED}]"
_NO_LETTER = rf"[\W{_UNSPACED}]"
_TOKEN = rf"{_LETTER}+(?:['\u2019]{_LETTER}+)*|\S\p{{M}}*"
# No phrase goes across a control character, which parts messages, or a byte that could not be decoded.
_BREAK = r"^[\p{Cc}\uFFFD]"
BREAK = -1
_RUN_TOGETHER = re.compile(r"([^\W\d_]{3,20}?)\1+")
# What any other token counts for in the length of a phrase.
_PART_OF_WORD = 0.4


@dataclass(frozen=True)
class Tokens:
    """Some texts in lower case, end to end, with a BREAK before and after each."""

    # For each token, its place in `vocabulary`, and that of its text.
    codes: Integers
    rows: Integers
    vocabulary: pl.DataFrame
    # The words that are often written again and again without a space, as in "yesyesyes".
    run_together: tuple[str, ...] = ()

    @classmethod
    def of(cls, texts: pl.Series, fewest: int) -> Self:
        """A word that is run together at least `fewest` times is a word wherever its letters occur."""
        texts = texts.str.to_lowercase()
        tokens = cls._cut(texts, ())
        common = tokens.vocabulary.filter(pl.col("count") >= fewest)["token"].to_list()
        repeated = {match[1] for match in map(_RUN_TOGETHER.fullmatch, common) if match}
        words = tuple(sorted(repeated.intersection(common)))
        if not words:
            return tokens
        return cls._cut(texts.str.replace_all("|".join(words), " $0 "), words)

    @classmethod
    def _cut(cls, texts: pl.Series, run_together: tuple[str, ...]) -> Self:
        lists = ("\x00" + texts + "\x00").str.extract_all(_TOKEN)
        tokens = lists.explode().rename("token")
        token = pl.col("token")
        vocabulary = tokens.value_counts().sort("token").with_row_index("code")
        vocabulary = vocabulary.with_columns(
            code=pl.when(token.str.contains(_BREAK)).then(BREAK).otherwise(pl.col("code").cast(pl.Int64)),
            is_word=token.str.contains(f"^{_LETTER}"),
        )
        codes = tokens.replace_strict(vocabulary["token"], vocabulary["code"]).to_numpy()
        return cls(codes, np.repeat(np.arange(len(texts)), lists.list.len().to_numpy()), vocabulary, run_together)

    def spelled(self, code: int) -> str:
        token: str = self.vocabulary["token"][code]
        return token

    def is_word(self, code: int) -> bool:
        return bool(self.vocabulary["is_word"][code])

    def words_in(self, phrase: Sequence[int]) -> float:
        return sum(1 if self.is_word(code) else _PART_OF_WORD for code in phrase)

    def starts_of(self, phrase: Sequence[int]) -> Integers:
        starts = np.flatnonzero(self.codes == phrase[0])
        for offset, code in enumerate(phrase[1:], 1):
            starts = starts[self.codes[starts + offset] == code]
        return starts

    def texts_with(self, starts: Integers) -> int:
        """In how many texts these places are. They must be in order."""
        return int(np.count_nonzero(np.diff(self.rows[starts], prepend=-1)))

    def pattern(self, phrase: Sequence[int]) -> str:
        """For text in lower case. Its first group is the phrase."""
        stands_alone = [self.is_word(code) and self.spelled(code) not in self.run_together for code in phrase]
        inner = pl.escape_regex(self.spelled(phrase[0]))
        for place in range(1, len(phrase)):
            inner += r"\s+" if stands_alone[place - 1] and stands_alone[place] else r"\s*"
            inner += pl.escape_regex(self.spelled(phrase[place]))
        before = f"(?:^|{_NO_LETTER})" if stands_alone[0] else ""
        after = f"(?:$|{_NO_LETTER})" if stands_alone[-1] else ""
        return f"{before}({inner}){after}"
