"""Records data/grpo: a tiny transformer learns to sort digits by GRPO, under FSDP on two CPU ranks.

The rewards, timings and traces are real. The trainer is this script, which writes its files in verl's formats.

    pip install torch==2.13.0 numpy
    python data/record_grpo.py [FOLDER]
"""

import copy
import gzip
import json
import os
import random
import shutil
import socket
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, record_function

RANKS, MICRO_BATCHES = 2, 2
STEPS, PROMPTS_PER_STEP, RESPONSES = 30, 12, 5
PROFILED_STEPS, VALIDATE_EVERY = (5, 15, 25), 10
WARM_UP_STEPS, LEARNING_RATE, CLIP, KL_WEIGHT = 52, 1.5e-3, 0.2, 0.001

# Tokens 0 to 9 are the digits.
PAD, GO, END = 10, 11, 12
MOST_DIGITS = 6
PROMPT_TOKENS = RESPONSE_TOKENS = MOST_DIGITS + 1
WIDTH = 48

Digits = list[int]
Metrics = dict[str, float]


class Policy(nn.Module):
    """One transformer block, which keeps the traces small."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(END + 1, WIDTH)
        self.positions = nn.Parameter(torch.randn(PROMPT_TOKENS + RESPONSE_TOKENS, WIDTH))
        self.attention = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)
        self.head = nn.Linear(WIDTH, END + 1, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        rows, length = tokens.shape
        hidden = self.tokens(tokens) + self.positions[:length]
        query, key, value = self.attention(hidden).view(rows, length, 3, 4, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        hidden = hidden + attended.transpose(1, 2).reshape(rows, length, WIDTH)
        return self.head(hidden + self.down(self.up(hidden).relu()))


def draw_prompts(rng: random.Random, lengths: list[int]) -> list[Digits]:
    """Distinct lists of digits, one of each length given."""
    prompts: list[Digits] = []
    for length in lengths:
        while (digits := rng.sample(range(10), length)) in prompts:
            pass
        prompts.append(digits)
    return prompts


def prompt_tokens(digits: Digits) -> list[int]:
    return [PAD] * (MOST_DIGITS - len(digits)) + [*digits, GO]


def text(tokens: list[int]) -> str:
    return " ".join(str(token) if token < PAD else "?" for token in tokens)


def log_probs(model: nn.Module, sequences: Tensor) -> Tensor:
    logits = model(sequences[:, :-1])[:, PROMPT_TOKENS - 1 :]
    return logits.log_softmax(-1).gather(-1, sequences[:, PROMPT_TOKENS:, None]).squeeze(-1)


def response_mask(sequences: Tensor) -> Tensor:
    """True for each response token up to and including the first END."""
    ends = (sequences[:, PROMPT_TOKENS:] == END).long()
    return ends.cumsum(1) - ends == 0


def base_model() -> Policy:
    """A short supervised start, since GRPO learns nothing until some answers are right. It sees no long list."""
    torch.manual_seed(0)
    rng, model = random.Random(0), Policy()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(WARM_UP_STEPS):
        lists = [rng.sample(range(10), rng.choice([1, 1, 2, 3, 4])) for _ in range(64)]
        answers = [sorted(digits) + [END] * (RESPONSE_TOKENS - len(digits)) for digits in lists]
        sequences = torch.tensor([prompt_tokens(each) + answer for each, answer in zip(lists, answers, strict=True)])
        optimizer.zero_grad()
        (-log_probs(model, sequences)[response_mask(sequences)].mean()).backward()
        optimizer.step()
    return model


@torch.no_grad()
def generate(model: Policy, prompts: list[Digits]) -> Tensor:
    sequences = torch.tensor([prompt_tokens(digits) for digits in prompts for _ in range(RESPONSES)])
    for _ in range(RESPONSE_TOKENS):
        chosen = torch.multinomial(model(sequences)[:, -1].softmax(-1), 1)
        sequences = torch.cat([sequences, chosen], 1)
    return sequences


def scored_rows(prompts: list[Digits], sequences: Tensor, step: int, rng: random.Random) -> list[dict]:
    """The rows of a dump. A response earns 1 if it is the sorted list and then stops."""
    rows = []
    for digits, group in zip(prompts, sequences[:, PROMPT_TOKENS:].split(RESPONSES), strict=True):
        group_id = uuid.UUID(int=rng.getrandbits(128), version=4)
        for number, response in enumerate(group.tolist()):
            answer = response[: response.index(END)] if END in response else response
            row = {"input": f"Sort: {text(digits)}", "output": text(answer), "gts": text(sorted(digits))}
            rows.append(row | {"score": float(answer == sorted(digits)), "step": step, "uid": f"{group_id}_{number}_0"})
    return rows


def grpo_advantages(rows: list[dict]) -> Tensor:
    scores = torch.tensor([row["score"] for row in rows]).view(-1, RESPONSES)
    return ((scores - scores.mean(1, keepdim=True)) / (scores.std(1, keepdim=True) + 1e-6)).view(-1, 1)


def from_all_ranks(items: list) -> list:
    gathered: list = [None] * RANKS
    dist.all_gather_object(gathered, items)
    return [item for part in gathered for item in part]


@contextmanager
def timed(metrics: Metrics, name: str) -> Iterator[None]:
    """Like verl's driver, the timer runs until the last rank has finished."""
    start = time.perf_counter()
    yield
    dist.barrier()
    metrics[f"timing_s/{name}"] = time.perf_counter() - start


@contextmanager
def profiled(folder: Path, step: int) -> Iterator[None]:
    if step not in PROFILED_STEPS:
        yield
        return
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        dist.barrier()
        yield
    stamp = datetime.now(UTC).strftime("%Y%m%d%H%M%S%f")[:17]
    name = f"step{step}_rank{dist.get_rank()}-of-{RANKS}_pid{os.getpid()}_{stamp}.json"
    with tempfile.TemporaryDirectory() as scratch:
        profiler.export_chrome_trace(f"{scratch}/{name}")
        trace = Path(scratch, name).read_text()
    # The text is edited in place so that the layout and the digits stay as the profiler wrote them.
    trace = trace.replace(f"{scratch}/", "").replace(json.dumps(socket.gethostname()), '"node-0"')
    (folder / "profile" / f"{name}.gz").write_bytes(gzip.compress(trace.encode(), mtime=0))
    dist.barrier()


class Trainer:
    """One rank's part: a shard of the actor and of the reference, and a whole copy of the policy to sample from."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rank = folder, dist.get_rank()
        self.sampler = base_model()
        self.actor, self.reference = (FSDP(copy.deepcopy(self.sampler), device_id=torch.device("cpu")) for _ in "ar")
        self.optimizer = torch.optim.Adam(self.actor.parameters(), LEARNING_RATE)
        self.ids = random.Random(100 + self.rank)
        torch.manual_seed(100 + self.rank)

    def train(self, prompts: list[Digits], step: int) -> Metrics:
        metrics: Metrics = {}
        prompts = prompts[self.rank :: RANKS]
        with profiled(self.folder, step), timed(metrics, "step"):
            with timed(metrics, "gen"), record_function("generate_sequences"):
                sequences = generate(self.sampler, prompts)
            with timed(metrics, "reward"):
                rows = scored_rows(prompts, sequences, step, self.ids)
            parts = sequences.chunk(MICRO_BATCHES)
            with timed(metrics, "old_log_prob"), record_function("compute_log_prob"), torch.no_grad():
                old = [log_probs(self.actor, part) for part in parts]
            with timed(metrics, "ref"), record_function("compute_ref_log_prob"), torch.no_grad():
                reference = [log_probs(self.reference, part) for part in parts]
            with timed(metrics, "adv"):
                advantages = grpo_advantages(rows).chunk(MICRO_BATCHES)
            with timed(metrics, "update_actor"), record_function("update_actor"):
                self.optimizer.zero_grad()
                for micro_batch in zip(parts, old, reference, advantages, strict=True):
                    (self.loss(*micro_batch) / MICRO_BATCHES).backward()
                self.optimizer.step()
            with timed(metrics, "update_weights"), record_function("update_weights"):
                self.update_sampler()
        scores = self.dump("rollouts", step, rows)
        lengths = from_all_ranks(response_mask(sequences).sum(1).tolist())
        for name, values in (("critic/score", scores), ("response_length", lengths)):
            metrics |= {
                f"{name}/mean": sum(values) / len(values),
                f"{name}/max": max(values),
                f"{name}/min": min(values),
            }
        return metrics | {"training/global_step": step, "actor/lr": LEARNING_RATE}

    def loss(self, sequences: Tensor, old: Tensor, reference: Tensor, advantages: Tensor) -> Tensor:
        new = log_probs(self.actor, sequences)
        ratio, gap = (new - old).exp(), reference - new
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        return (KL_WEIGHT * (gap.exp() - gap - 1) - gain)[response_mask(sequences)].mean()

    @torch.no_grad()
    def update_sampler(self) -> None:
        with FSDP.summon_full_params(self.actor, writeback=False):
            self.sampler.load_state_dict(dict(self.actor.named_parameters()))

    def validate(self, prompts: list[Digits], step: int) -> Metrics:
        metrics: Metrics = {}
        prompts = prompts[self.rank :: RANKS]
        with timed(metrics, "testing"):
            rows = scored_rows(prompts, generate(self.sampler, prompts), step, self.ids)
        scores = self.dump("validation", step, [row | {"reward": row["score"]} for row in rows])
        # verl does not time the validation before training.
        return (metrics if step else {}) | {f"val-core/sort/reward/mean@{RESPONSES}": sum(scores) / len(scores)}

    def dump(self, kind: str, step: int, rows: list[dict]) -> list[float]:
        """Writes the rows of all ranks, and returns their scores."""
        rows = sorted(from_all_ranks(rows), key=lambda row: row["uid"])
        if self.rank == 0:
            (self.folder / kind / f"{step}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return [row["score"] for row in rows]

    def log(self, step: int, metrics: Metrics) -> None:
        if self.rank == 0:
            with (self.folder / "metrics.jsonl").open("a") as file:
                print(json.dumps({"step": step, "data": metrics}, separators=(",", ":")), file=file)


def run_rank(rank: int, folder: Path) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", rank=rank, world_size=RANKS)
    rng = random.Random(1)
    prompts = draw_prompts(rng, [1] * 4 + [2] * 4 + [3] * 6 + [4] * 7 + [6] * 3 + [2, 2, 3, 3, 3, 4, 4, 4, 4, 6])
    pool, held_out = prompts[:24], prompts[24:]
    trainer = Trainer(folder)
    trainer.log(0, trainer.validate(held_out, 0))
    epoch: list[Digits] = []
    for step in range(1, STEPS + 1):
        epoch = epoch or rng.sample(pool, len(pool))
        batch, epoch = epoch[:PROMPTS_PER_STEP], epoch[PROMPTS_PER_STEP:]
        metrics = trainer.train(batch, step)
        if step % VALIDATE_EVERY == 0:
            metrics |= trainer.validate(held_out, step)
        trainer.log(step, metrics)
    dist.destroy_process_group()


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "grpo"
    for name in ("rollouts", "validation", "profile"):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    (folder / "metrics.jsonl").unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    torch.multiprocessing.spawn(run_rank, (folder,), nprocs=RANKS)


if __name__ == "__main__":
    main()
