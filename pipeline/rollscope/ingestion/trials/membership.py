"""Gives each trial what lies in or below its folder: monitor files, configs, episodes and traces."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rollscope.ingestion.trials.evidence import Log, StoredSource
from rollscope.ingestion.trials.jobs import Job, grouped
from rollscope.ingestion.trials.places import place_of, stem_of, upwards

# A logger's own params win over a config in the job's folder, and that over one which several jobs share.
_OWN_CONFIG, _SHARED_CONFIG = 1, 1000


@dataclass(eq=False)
class Trial:
    job: Job
    # The folders in which it lives. The first gives it its name.
    places: list[str]
    sources: list[StoredSource] = field(default_factory=list)
    # Its configs, each with its precedence: the lower counts.
    configs: list[tuple[Log, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Nearest:
    """The trials in or below the nearest folder, from some place upwards, that has any."""

    folder: str
    trials: list[Trial]
    levels_up: int

    @property
    def owner(self) -> Trial | None:
        """The only one, or the only one that lives in that very folder."""
        residents = (
            self.trials if len(self.trials) == 1 else [each for each in self.trials if self.folder in each.places]
        )
        return residents[0] if len(residents) == 1 else None


class Layout:
    """The trials of a run, by where they live."""

    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self._beneath: dict[str, dict[Trial, None]] = defaultdict(dict)
        # Configs that could be any of several trials', or none's.
        self.stray_configs: list[Log] = []

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        for place in list(trial.places):
            self.settle(trial, place)

    def settle(self, trial: Trial, place: str) -> None:
        if place not in trial.places:
            trial.places.append(place)
        for folder in upwards(place):
            self._beneath[folder][trial] = None

    def beneath(self, folder: str) -> int:
        return len(self._beneath.get(folder, ()))

    def nearest(self, place: str) -> Nearest | None:
        for levels_up, folder in enumerate(upwards(place)):
            if folder in self._beneath:
                return Nearest(folder, list(self._beneath[folder]), levels_up)
        return None

    def owner_of_monitors(self, place: str, all_places: Sequence[str]) -> Trial | None:
        """Monitors beside a trial's folder, rather than in it, are its own only if no others lie as near."""
        nearest = self.nearest(place)
        if nearest is None or nearest.owner is None:
            return None
        if nearest.folder in nearest.owner.places and place_of(place) == nearest.folder:
            return nearest.owner
        rivals = [other for other in all_places if nearest.folder in upwards(other)]
        return nearest.owner if len(rivals) == 1 else None

    def add_configs(self, configs: Sequence[Log]) -> None:
        if not self.trials:
            self._add_trials_for(configs)
        unclaimed = []
        claims: list[tuple[Trial, Log, int]] = []
        for config in configs:
            nearest = self.nearest(place_of(config.folder))
            if nearest and nearest.owner:
                claims.append((nearest.owner, config, nearest.levels_up))
            elif nearest and nearest.levels_up == 0:
                self._share(config, nearest.trials)
            else:
                unclaimed.append(config)
        for rivals in grouped(claims, lambda claim: (claim[0], _file_name(claim[1]))):
            unclaimed += _give_to_owner(rivals)
        with_data = len(self.trials)
        self._settle_unclaimed(
            unclaimed, known_names={_file_name(log) for each in self.trials for log, _ in each.configs}
        )
        for trial in self.trials[with_data:]:
            above = list(upwards(trial.places[0]))[1:]
            for config in configs:
                if place_of(config.folder) in above:
                    self._share(config, [trial])

    def _share(self, config: Log, trials: Iterable[Trial]) -> None:
        """A config above several trials holds for all, and the nearest such one counts first."""
        for trial in trials:
            trial.configs.append((config, _SHARED_CONFIG - config.folder.count("/")))

    def _add_trials_for(self, configs: Sequence[Log]) -> None:
        """A trial for each place with a config, unless that lies above another, which makes it a shared one."""
        places = dict.fromkeys(place_of(config.folder) for config in configs)
        above_others = {folder for place in places for folder in list(upwards(place))[1:]}
        for place in places:
            if place not in above_others:
                self.add(Trial(Job(), [place]))

    def _settle_unclaimed(self, configs: Sequence[Log], known_names: set[str]) -> None:
        """A config named as the other trials' are, in a folder without logs, is of a job that died at its start."""
        for alike in grouped(configs, lambda config: place_of(config.folder)):
            place = place_of(alike[0].folder)
            if not self.beneath(place) and any(_file_name(config) in known_names for config in alike):
                self.add(Trial(Job(), [place], configs=[(config, _precedence(config, 0)) for config in alike]))
            else:
                self.stray_configs += alike


def _give_to_owner(rivals: list[tuple[Trial, Log, int]]) -> list[Log]:
    """Of the configs of one name that lie nearest to one trial, returns those that are not its own."""
    trial = rivals[0][0]
    # One above the trial's folder, with no other trial beneath, counts after those within it.
    depth = max(place.count("/") for place in trial.places)
    on_its_way = [config for _, config, levels_up in rivals if levels_up == 0]
    for config in on_its_way:
        trial.configs.append((config, _precedence(config, max(0, depth - config.folder.count("/")))))
    beside = [(config, levels_up) for _, config, levels_up in rivals if levels_up > 0]
    if len(beside) == 1 and not on_its_way:
        config, levels_up = beside[0]
        trial.configs.append((config, _precedence(config, levels_up)))
        return []
    # Copies deeper in the trial's own folder are no other job's, and add nothing to the one that it has.
    return [config for config, _ in beside if not (on_its_way and set(trial.places) & set(upwards(config.folder)))]


def _precedence(config: Log, distance: int) -> int:
    """Of a trial's own configs the nearer counts, and of two as near, the one that holds the command line."""
    holds_command_line = stem_of(config.source.source).lower() in ("args", "arguments")
    first_at_this_distance = _OWN_CONFIG + 2 * distance
    return first_at_this_distance if holds_command_line else first_at_this_distance + 1


def _file_name(config: Log) -> str:
    return posixpath.basename(config.source.source)
