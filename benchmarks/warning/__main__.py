"""Each seed's runs are split, in order of time, into history, tuning runs and unseen runs.

The store gets only the history. The baseline's limit is the best on history and tuning runs
together, and all figures are of the unseen runs.
"""

import argparse
import contextlib
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.warning import scoring
from benchmarks.warning.generator import generate
from benchmarks.warning.scoring import ANY, finding, score, tuned
from thoughtspan._viewer.store.database import Database
from thoughtspan._viewer.store.writer import Writer

RISK, BASELINE = "failure_risk", "step count"


def evaluate(seed, history, tuning, unseen):
    """The unseen runs, each alarm by its name, and what tuning chose."""
    runs = list(generate(seed, history + tuning + unseen))
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder, "runs.db"))
        with contextlib.closing(Writer(database)) as writer:
            scoring.store(writer, runs[:history])
        with database.reading() as db:
            watched = [scoring.watch(db, *run) for run in runs[history:]]
    known = [scoring.unwatched(*run) for run in runs[: history + tuning]]
    limits, baseline = tuned(known, scoring.step_count, range(1, 100))
    bars, risk = tuned(watched[:tuning], finding, scoring.BARS)
    alarms = {RISK: finding(RISK), BASELINE: baseline, f"{RISK}, bar tuned": risk}
    alarms |= {key: finding(key) for key in ("unusual_path", "slow_step", ANY)}
    return watched[tuning:], alarms, f"limits {limits}, bars {bars}"


def _row(name, scores):
    pooled = scoring.Score(
        [lead for each in scores for lead in each.leads],
        sum(each.false_alarms for each in scores),
        sum(each.failures for each in scores),
    )
    cells = []
    for figure in ("precision", "recall", "f1"):
        values = [getattr(each, figure) for each in scores]
        spread = f" ({min(values):.2f} to {max(values):.2f})" * (len(scores) > 1)
        cells.append(f"{getattr(pooled, figure):.2f}{spread}")
    return f"| {name} | {' | '.join(cells)} | {pooled.lead:g} |"


def report(results):
    print("\n| Alarm | Precision | Recall | F1 | Median lead, in steps |\n|---|---|---|---|---|")
    for name in results[0][1]:
        print(_row(name, [score(runs, alarms[name]) for runs, alarms in results]))
    by_kind, gains = defaultdict(list), []
    for runs, alarms in results:
        for run in runs:
            ours, theirs = alarms[RISK](run), alarms[BASELINE](run)
            by_kind[run.kind].append((run.failed, ours, theirs))
            if run.failed and ours and theirs:
                gains.append(theirs - ours)
    print(f"\n| Task | Failed | Foretold: {RISK}, {BASELINE} | Completed | False alarms |")
    print("|---|--:|--:|--:|--:|")
    for kind, runs in sorted(by_kind.items()):
        cells = []
        for outcome in (True, False):
            those = [run for run in runs if run[0] is outcome]
            raised = (str(sum(run[side] is not None for run in those)) for side in (1, 2))
            cells += str(len(those)), ", ".join(raised)
        print(f"| {kind} | {' | '.join(cells)} |")
    earlier, later = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    print(f"\nOf {len(gains)} failures that both foretold, {RISK} was earlier in {earlier}", end="")
    print(f" and later in {later}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    for name, count in (("history", 500), ("tuning", 150), ("unseen", 300)):
        parser.add_argument(f"--{name}", type=int, default=count, metavar="RUNS")
    parser.add_argument("--fill", metavar="DB", help="only put one history in this store")
    args = parser.parse_args()
    if args.fill:
        start = time.time_ns() - (args.history + 1) * 120 * 10**9
        with contextlib.closing(Writer(Database(args.fill))) as writer:
            scoring.store(writer, generate(args.seeds[0], args.history, start))
        return
    results = []
    for seed in args.seeds:
        runs, alarms, chosen = evaluate(seed, args.history, args.tuning, args.unseen)
        results.append((runs, alarms))
        scores = ", ".join(f"{n} {score(runs, alarms[n]).f1:.2f}" for n in (RISK, BASELINE))
        print(f"Seed {seed}: F1 of {scores}; {chosen}", flush=True)
    report(results)


if __name__ == "__main__":
    main()
