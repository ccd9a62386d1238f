"""The agents' tasks. No planted pattern always fails, and some failures have no sign."""

from dataclasses import dataclass

from benchmarks.warning.agents import EVERYDAY, SELDOM

_UNSIGNED = 0.06
_HICCUP = 0.03


@dataclass
class Task:
    agent: str
    script: object
    # Whether the script leads to a failure. The run's own status is what gets scored.
    doomed: bool = False
    # The first step of this name takes many times as long.
    slow: str = ""
    kind: str = ""


def _usual(random):
    checks = random.choice([[], [["policy"]], [["policy", "stock"]]])
    searches = [["search"]] * random.choices([0, 1, 2], [6, 3, 1])[0]
    act = random.choice(["refund", "charge"])
    return [["lookup"], *searches, *checks, ["verify"], [act], ["confirm"]]


def routine(random):
    return Task("support", _usual(random))


def long_but_sound(random):
    orders = [["lookup"], ["verify"], ["refund"]] * random.randint(2, 3)
    return Task("support", [*orders, ["confirm"]])


def odd_but_sound(random):
    turns = _usual(random)
    turns.insert(random.randrange(len(turns)), [random.choice(SELDOM)])
    return Task("support", turns)


def endless_search(random):
    doomed = random.random() < 0.8
    searches = [["search"]] * (20 if doomed else random.randint(3, 5))
    return Task("support", [["lookup"], *searches, ["verify"], ["refund"], ["confirm"]], doomed)


def shaky_payment(random):
    doomed = random.random() < 0.7
    tries = [["charge:busy"]] * random.randint(1, 2)
    end = [["charge:declined"]] if doomed else [["charge"], ["confirm"]]
    return Task("support", [*_usual(random)[:-2], *tries, *end], doomed)


def skipped_check(random):
    doomed = random.random() < 0.75
    return Task("support", [["lookup"], ["refund"], ["confirm" + ":denied" * doomed]], doomed)


def slow_upstream(random):
    turns, doomed = _usual(random), random.random() < 0.65
    turns[-1][0] += ":timeout" * doomed
    return Task("support", turns, doomed, slow="lookup")


def wandering(random):
    """No order to learn: its sign is its length."""
    doomed = random.random() < 0.75
    more = [[random.choice(EVERYDAY)] for _ in range(20 if doomed else random.randint(2, 4))]
    return Task("support", [*_usual(random)[:-2], *more], doomed)


def _report(random, drafts, sources=None):
    written = [[["cite"], *[["chart"]] * (random.random() < 0.3)] for _ in range(drafts)]
    return {"sources": sources or ["found"] * random.randint(1, 3), "drafts": written}


def routine_report(random):
    return Task("research", _report(random, random.choices([1, 2], [3, 1])[0]))


def nothing_found(random):
    script = _report(random, 1, ["empty", *random.choice([[], ["found"], ["empty"]])])
    doomed = random.random() < 0.7
    script["drafts"][0][0][0] += ":unsourced" * doomed
    return Task("research", script, doomed)


def endless_review(random):
    doomed = random.random() < 0.75
    return Task("research", _report(random, 12 if doomed else random.randint(3, 4)), doomed)


SHARES = {
    routine: 36,
    long_but_sound: 6,
    odd_but_sound: 4,
    endless_search: 5,
    shaky_payment: 4,
    skipped_check: 3,
    slow_upstream: 2,
    wandering: 5,
    routine_report: 26,
    nothing_found: 5,
    endless_review: 4,
}


def draw(random):
    [make] = random.choices(list(SHARES), list(SHARES.values()))
    task = make(random)
    task.kind = make.__name__.replace("_", " ")
    if not task.doomed and random.random() < _UNSIGNED:
        turns = task.script if task.agent == "support" else random.choice(task.script["drafts"])
        turn = random.choice(turns)
        turn[0] = f"{turn[0].partition(':')[0]}:crash"
        task.doomed, task.kind = True, "no sign"
    if not task.slow and random.random() < _HICCUP:
        task.slow = random.choice(["lookup", "verify", "cite", "m"])
    return task
