"""The metrics again, in plain Python, as a check on the SQL."""

import math
import statistics


def finite(returns):
    return [value for value in returns if math.isfinite(value)]


def episode_return(rewards):
    return math.fsum(rewards) if all(map(math.isfinite, rewards)) else sum(rewards)


def report(episodes):
    """`episodes` holds (rewards, terminated, truncated). An episode without steps has not ended."""
    returns = [episode_return(rewards) for rewards, _, _ in episodes]
    good = finite(returns)
    nothing = None if episodes else 0
    return {
        "episodes": len(episodes),
        "total_steps": sum(len(rewards) for rewards, _, _ in episodes),
        "total_reward": math.fsum(good) if good else nothing,
        "mean_reward": statistics.fmean(good) if good else nothing,
        "best_reward": max(good, default=nothing),
        "worst_reward": min(good, default=nothing),
        "terminated": sum(bool(rewards) and terminated for rewards, terminated, _ in episodes),
        "truncated": sum(bool(rewards) and truncated for rewards, _, truncated in episodes),
        "std_reward": statistics.pstdev(good) if good else None,
        "median_reward": statistics.median(good) if good else None,
        "unfinished": sum(not (rewards and (terminated or truncated)) for rewards, terminated, truncated in episodes),
        "non_finite": len(returns) - len(good),
    }


def success_rate(returns, threshold):
    return sum(value >= threshold for value in returns) / len(returns) if returns else 0


def reward_histogram(returns, lower, upper, buckets):
    counts = [0] * max(0, buckets)
    if buckets > 0 and upper > lower:
        width = (upper - lower) / buckets
        for value in finite(returns):
            counts[int(max(0, min((value - lower) / width, buckets - 1)))] += 1
    return counts


def length_histogram(lengths, buckets, width):
    counts = [0] * max(0, buckets)
    for length in lengths if buckets > 0 else ():
        counts[min(length // width, buckets - 1)] += 1
    return counts
