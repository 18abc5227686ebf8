"""Side-by-side timing, shared by the benchmarks."""

import gc
import time


def best_seconds(contestants, repeats=5):
    """The best time of each named callable, after one warm-up, taking turns."""
    for run in contestants.values():
        run()
    gc.freeze()  # or one contestant pays for a sweep of every library that another imported
    best = dict.fromkeys(contestants, float("inf"))
    for _ in range(repeats):
        for name, run in contestants.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def print_table(header, rows):
    """Print a Markdown table."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
