import json
import sys

import pytest

from rollscope.errors import UsageError
from tests.samples.llm import verifiers_eval, verl_step
from tests.support import write

pytest.importorskip("tokenizers")

# Splits into words and punctuation, and asks for all that a count must ignore: a start token, truncation and padding.
START = {"SpecialToken": {"id": "<s>", "type_id": 0}}
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "model": {"type": "WordLevel", "vocab": {"?": 0, "<s>": 1, "Hmm": 2}, "unk_token": "?"},
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [START, {"Sequence": {"id": "A", "type_id": 0}}],
        "pair": [START, {"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
    },
    "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
    "padding": {"strategy": {"Fixed": 4}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"},
}


@pytest.fixture(autouse=True)
def _tokenizer(_isolated):
    write("model/tokenizer.json", json.dumps(TOKENIZER))


@pytest.mark.parametrize("name", ["model", "model/tokenizer.json"])
def test_a_tokenizer_counts_the_response_alone(name, ingest):
    store = ingest(verl_step("run"), tokenizer=name)
    assert store.distinct("length, response_chars, length_unit") == [(2 * n + 1, 5 * n + 1, "tokens") for n in range(4)]


def test_the_dumps_own_count_wins(ingest):
    path = verifiers_eval("run", [[1]])
    path.write_text(path.read_text().replace('"output_tokens": 1.0', '"output_tokens": 50.0'))
    assert ingest(path, tokenizer="model").distinct("length") == [(50,)]


@pytest.mark.parametrize("name", ["absent.json", "./absent", "run", "run/1.jsonl"])
def test_a_bad_tokenizer_is_one_error(name, cli):
    verl_step("run", 1)
    verl_step("run", 2)
    assert cli("ingest", "run", "--tokenizer", name, code=2).err.count("cannot be used") == 1


def test_the_missing_extra_is_named(ingest, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(UsageError, match="'tokenizer' extra"):
        ingest(verl_step("run"), tokenizer="model")
