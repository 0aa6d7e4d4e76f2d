"""Folded against stepwise collectives, beside each kind of rival."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from harness import ROOT, Outcome

sys.path.append(str(ROOT / "tests" / "end_to_end"))
import rivals  # noqa: E402

TOLERANCE_ALONE = 0.01
TOLERANCE = 0.03
# Nodes to draw from, the largest size, and the part of the trials.
SCALES = [([1, 2, 3, 4, 6], 2**31, 7 / 8), ([8, 12, 16, 24, 32], 2**32, 1 / 8)]


class Finding(NamedTuple):
    error: float
    error_in_bulk: float


def compare(rival, case) -> Finding:
    trial = rivals.trial_of(rival, *case)
    ranges = trial.stepwise_ranges()
    return Finding(rivals.error(trial.run("folded"), ranges),
                   rivals.error(trial.run("folded", fold_messages=0), ranges))


def folding(trials: int) -> Outcome:
    """So many seeded trials of each kind. An error is that of the workload that differs most."""
    scales = [scale[:2] for scale in SCALES for _ in range(round(trials * scale[2]))]
    cases = [(number, *scale) for number, scale in enumerate(scales)]
    rows, alone, contended = [], [], []
    for rival in rivals.RIVALS:
        with ThreadPoolExecutor(2) as pool:
            errors, in_bulk = zip(*pool.map(partial(compare, rival), cases))
        (alone if rival in rivals.ALONE else contended).extend(errors)
        row = {"beside a folded collective": rival.__doc__}
        for name, found in [("", errors), (" with no messages", in_bulk)]:
            row[f"within 3%{name}"] = f"{sum(x <= TOLERANCE for x in found)}/{len(found)}"
            row[f"worst{name}"] = f"{max(found):.2%}"
        rows.append(row)
    share = sum(error <= TOLERANCE for error in contended) / len(contended)
    return Outcome(rows, max(alone) <= TOLERANCE_ALONE and share >= 0.95)
