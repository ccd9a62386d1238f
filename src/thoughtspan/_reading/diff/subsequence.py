"""The longest common subsequence. difflib takes cubic time on a loop, which is our usual input."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

# Up to this length the result is the longest; beyond it, time and memory stay in proportion.
_WINDOW = 12_000


def common(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Pairs of places with equal items, rising on both sides. Early places are preferred."""
    shared = set(a) & set(b)
    left, right = ([at for at, item in enumerate(side) if item in shared] for side in (a, b))
    a, b = [a[at] for at in left], [b[at] for at in right]
    pairs, i, j = [], 0, 0
    rows: list[int] = []
    end_a = end_b = stop_a = stop_b = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            pairs.append((left[i], right[j]))
            i, j = i + 1, j + 1
            continue
        if i >= stop_a or j >= stop_b:
            end_a, end_b = min(i + _WINDOW, len(a)), min(j + _WINDOW, len(b))
            # Near a window's edge too little of what follows is known.
            stop_a = end_a if end_a == len(a) else i + _WINDOW // 2
            stop_b = end_b if end_b == len(b) else j + _WINDOW // 2
            rows = _rows(a[i:end_a][::-1], b[j:end_b][::-1])
        if rows[end_a - i - 1] >> (end_b - j - 1) & 1:
            j += 1
        else:
            i += 1
    return pairs


def _rows(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[int]:
    """The usual table, a row to an integer: bit j of row i is set if b[j] adds nothing to what
    a[: i + 1] and b[:j] have in common."""
    places: dict[Hashable, int] = defaultdict(int)
    for at, item in enumerate(b):
        places[item] |= 1 << at
    row = every = (1 << len(b)) - 1
    rows = []
    for item in a:
        matches = row & places[item]
        rows.append(row := ((row + matches) | (row - matches)) & every)
    return rows
