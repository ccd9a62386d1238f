"""Text that no cache has seen: prose with figures in it, and JSON records as tools return them."""

import json

SIZE = 2000
_WORDS = """the a of to and in for on with is was be at by from that this it not are as or we you
hotel room guest booking airport transfer driver morning evening quiet central station river
policy refund invoice budget approved available nearby breakfast included cancellation flight
arrives terminal meeting office weather expected forecast price night rate option compare choose
check confirm address minutes walking distance business traveller prefers because should"""
_VOCABULARY = _WORDS.split()


def _sentence(rng):
    words = rng.choices(_VOCABULARY, k=rng.randint(8, 18))
    if rng.random() < 0.4:
        figures = [
            rng.randint(2, 999),
            f"{rng.randint(0, 23)}:30",
            f"2026-03-{rng.randint(10, 28)}",
        ]
        words[rng.randrange(1, len(words))] = f"{rng.choice(figures)},"
    return " ".join(words).capitalize() + "."


def prose(rng, size=SIZE):
    text = ""
    while len(text) < size:
        text += _sentence(rng) + rng.choice("    \n")
    return text[:size]


def records(rng):
    found = []
    while len(text := json.dumps({"results": found})) < SIZE - 100:
        found.append(
            {
                "id": f"h-{rng.getrandbits(24):06x}",
                "name": " ".join(rng.choices(_VOCABULARY, k=2)).title(),
                "price": rng.randint(6000, 40000) / 100,
                "available": rng.random() < 0.8,
                "note": _sentence(rng),
            }
        )
    return text
