"""Hyperparameters in YAML and JSON, how their values are spelled, and the secrets among them."""

import json
from argparse import Namespace
from collections import OrderedDict
from pathlib import Path, PurePosixPath

import pytest
import yaml

import rollscope
from rollscope.readers.scalars.batches import text_of
from rollscope.readers.scalars.secrets import redacted
from tests.readers.scalars.text_support import read, reader_of
from tests.support import write

SECRET = "a1b2c3d4" * 5


def test_yaml_is_read_as_its_writer_meant_it():
    text = "base: &b {lr: 1e-5, n: 1_000}\nactor: {<<: *b, n: 2}\n"
    text += "same: ${base.lr}\non: no\nat: 12:30\nnone: ~\nempty: {}\n"
    assert read(write("hparams.yaml", text)).params == {
        "base.lr": "1e-05",
        "base.n": "1000",
        "actor.lr": "1e-05",
        "actor.n": "2",
        "same": "${base.lr}",
        "on": "no",
        "at": "12:30",
        "none": None,
    }


def test_python_objects_give_their_content():
    config = OrderedDict(net=(64, 64), args=Namespace(seed=1), out=PurePosixPath("/a/b"), kind=OrderedDict)
    assert read(write("config.yml", yaml.dump(config))).params == {
        "net": "[64, 64]",
        "args.seed": "1",
        "out": "/a/b",
        "kind": "collections.OrderedDict",
    }


def test_a_tag_is_never_run():
    assert read(write("config.yaml", "a: !!python/object/apply:os.mkdir [made]\n")).params == {"a": '["made"]'}
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)),
        "a: &a [*a]",
        "a: " + "[" * 600,
        "a: " + "x" * (1 << 20),
        "a: [1",
        "a: !!float x",
    ],
    ids=["aliases", "a cycle", "depth", "size", "cut", "a wrong tag"],
)
def test_a_config_that_cannot_be_read_is_a_warning(text):
    got = read(write("config.yaml", text))
    assert (got.params, got.codes) == ({}, ["damaged-config"])


@pytest.mark.parametrize(
    ("name", "param"),
    [(".hydra/config.yaml", "lr"), ("params/agent.yaml", "agent.lr"), ("Ant-v4/config.yml", "lr"), ("args.yml", "lr")],
)
def test_a_config_belongs_to_the_job_around_it(name, param):
    for number in (1, 2):
        write(f"sweep/Ant-v4_{number}/{name}", f"lr: {number}\n")
        write(f"sweep/Ant-v4_{number}/log.csv", f"step,loss\n1,{number}\n")
    rows = rollscope.sql("SELECT p.name, p.number, m.value FROM params p JOIN trainer_metrics m USING (trial)", "sweep")
    assert sorted(rows.rows()) == [(param, 1, 1), (param, 2, 2)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".hydra/hydra.yaml", "hydra: {}"),
        ("model/config.json", '{\n  "architectures": ["GPT2"]\n}'),
        ("checkpoint-5/config.json", '{"a": 1}'),
        ("config.json", '{"roles": [{"roleName": "a", "taskName": "b"}]}'),
        ("metadata.json", '{"a": 1}'),
        ("wandb/offline-run-20260101_000000-abc/files/config.yaml", "a: 1"),
        (f"mlruns/0/{'a' * 32}/artifacts/config.yaml", "a: 1"),
    ],
)
def test_other_configs_are_left_alone(name, text):
    assert reader_of(write(name, text)) is None


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([1e-4, "1e-4", "0.0001", "1.0E-04"], "0.0001"),
        ([8, 8.0, "8", "8.0"], "8"),
        ([True, "True"], "true"),
        ([[1e-4, 8.0], ("1e-4", 8)], "[0.0001, 8]"),
        (["<function f at 0x7f3a5c0012d0>", "<function f at 0x7f11aa0034f0>"], "<function f>"),
        (["007"], "007"),
        (["1234e56"], "1234e56"),
    ],
)
def test_a_value_has_one_spelling(values, text):
    assert {text_of(value) for value in values} == {text}


@pytest.mark.parametrize(
    "name", ["wandb.api_key", "wandb.key", "apiKey", "env.HF_TOKEN", "slack_token", "db.password", "secrets.judge"]
)
def test_a_secret_is_known_by_its_name(name):
    assert redacted(name, SECRET) == "<redacted>"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("{}", "hf_" + "x" * 34),
        ("{}", "sk-proj-" + "x" * 30),
        ("postgresql://optuna:{}@db.example/study", "p@ss/word"),
        ("https://{}@git.example/a.git", SECRET),
        ("https://judge.example/v1?a=1&key={}&b=2", SECRET),
        ("python train.py --fast --api-key {} --lr 1", "hunter2"),
        ("WANDB_API_KEY={} python train.py", "hunter2"),
        ("wandb login {}", SECRET),
        ('["--fast", "--hub_token", "{}", "--lr"]', "hunter2"),
        ('["+judge.api_key={}"]', "hunter2"),
        ("[{{'name': 'a', 'password': '{}'}}]", "two words"),
        ('[{{"Authorization": "Bearer {}"}}]', SECRET),
    ],
)
def test_a_secret_is_taken_out_of_the_text_around_it(text, secret):
    assert redacted("setting", text.format(secret)) == text.format("<redacted>")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_tokens", "512"),
        ("eos_token", "END"),
        ("pad_token_id", "0"),
        ("tool_token", "<tool>"),
        ("reward_key", "score"),
        ("use_auth_token", "true"),
        ("api_key", "${oc.env:KEY}"),
        ("commit", SECRET),
        ("model", "task-oriented-dialogue-model-v2"),
        ("url", "http://localhost:8000/models/a@main"),
        ("command", "train.py --max_tokens 5 --eos_token=END --key score"),
    ],
)
def test_these_are_no_secrets(name, value):
    assert redacted(name, value) == value


def test_no_secret_reaches_the_store():
    write("job/config.json", json.dumps({"judges": [{"api_key": SECRET}], "token": SECRET, "lr": 1}))
    assert dict(rollscope.sql("SELECT name, value FROM params", "job").rows()) == {
        "judges": '[{"api_key": "<redacted>"}]',
        "token": "<redacted>",
        "lr": "1",
    }


def test_the_real_hydra_configs(corpus):
    expected = json.loads((corpus / "metrics" / "EXPECTED.json").read_text())["runs"]
    configs = {name: facts for name, facts in expected.items() if "leaves" in facts}
    assert configs
    for name, facts in configs.items():
        params = read(corpus / "metrics" / name).params
        assert len(params) == facts["leaves"]
        for key, value in facts["params"].items():
            assert params[key.replace("/", ".")] == str(value)
