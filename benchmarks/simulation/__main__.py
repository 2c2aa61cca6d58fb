"""Prints each false alarm and miss of `rollscope diagnose` on simulated runs, and then the rates."""

import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.simulation.scenario import Scenario
from benchmarks.simulation.scoring import KINDS, Outcome, by_finding, diagnose, simulate
from benchmarks.simulation.sheet import draw


@click.command()
@click.option("--seed", default=0, help="The same seed gives the same runs.")
@click.option("--runs", "count", default=5, type=click.IntRange(1), help="Runs of each scenario.", show_default=True)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help=f"Only this scenario, finding or kind ({', '.join(KINDS)}), or `healthy`. Can be repeated.",
)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Write the runs into this new folder.")
@click.option("--sheet", type=click.Path(dir_okay=False, path_type=Path), help="Only draw the runs, into this image.")
def main(seed: int, count: int, only: tuple[str, ...], keep: Path | None, sheet: Path | None) -> None:
    """Diagnose simulated runs, and print what was wrong or missing."""
    if keep and keep.exists():
        raise click.BadParameter(f"{keep} exists already.", param_hint="--keep")
    with tempfile.TemporaryDirectory(prefix="rollscope-simulation-") as scratch:
        runs = simulate(_chosen(only), seed, count, keep or Path(scratch))
        if sheet:
            draw(runs, sheet)
            return
        outcomes = diagnose(runs)
    for outcome in outcomes:
        for line in _mistakes(outcome):
            click.echo(line)
    _print_rates(outcomes)


def _chosen(only: tuple[str, ...]) -> list[Scenario]:
    names = {
        scenario: {scenario.name, scenario.finding or "healthy", kind}
        for kind, scenarios in KINDS.items()
        for scenario in scenarios
    }
    known = set().union(*names.values())
    if unknown := set(only) - known:
        raise click.BadParameter(f"{min(unknown)} is none of {', '.join(sorted(known))}.", param_hint="--only")
    return [scenario for scenario, own in names.items() if not only or own & set(only)]


def _mistakes(outcome: Outcome) -> list[str]:
    scenario, truth = outcome.run.scenario, outcome.run.truth
    run = f"{scenario.name} {outcome.run.folder.name} ({truth.about})"
    if scenario.finding is None:
        return [f"FALSE ALARM {row['finding']}: {run}\n    {row['evidence']}" for row in outcome.problems]
    if not outcome.hits:
        said = ", ".join(f"{row['finding']} ({row['severity']})" for row in outcome.findings) or "nothing"
        return [f"MISS {scenario.finding}: {run}, onset {truth.onset}; said {said}"]
    if not outcome.is_on_time:
        since = outcome.hits[0]["since"]
        return [f"ONSET {scenario.finding}: {run}, onset {truth.onset} of {truth.iterations[-1]}; said {since}"]
    return []


def _print_rates(outcomes: list[Outcome]) -> None:
    groups = by_finding(outcomes)
    if healthy := groups.pop(None, None):
        alarmed = sum(bool(outcome.problems) for outcome in healthy)
        click.echo(f"\nHealthy runs with a problem: {alarmed} of {len(healthy)} ({alarmed / len(healthy):.1%})")
        alarms = Counter((row["finding"], each.run.scenario.name) for each in healthy for row in each.problems)
        for (finding, scenario), count in alarms.most_common():
            click.echo(f"  {count:>3} {finding} on {scenario}")
    if groups:
        click.echo(f"\n{'finding':<20} {'runs':>5} {'found':>6} {'on time':>8}")
    for finding, group in groups.items():
        found = sum(bool(outcome.hits) for outcome in group) / len(group)
        on_time = sum(outcome.is_on_time for outcome in group) / len(group)
        click.echo(f"{finding:<20} {len(group):>5} {found:>6.0%} {on_time:>8.0%}")


if __name__ == "__main__":
    main()
