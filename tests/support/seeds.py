"""Random input that a failed test can have again. EZAF_SEEDS=FIRST[-LAST] picks other seeds."""

import os
import random


def seeded(count):
    """The last seed that a failed test printed is the one that it failed with."""
    first, _, last = os.environ.get("EZAF_SEEDS", f"1-{count}").partition("-")
    for seed in range(int(first), int(last or first) + 1):
        print(f"EZAF_SEEDS={seed}")
        yield random.Random(seed)
