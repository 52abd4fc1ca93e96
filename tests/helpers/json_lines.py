"""Generates lines of JSON with awkward names, values and spacing. Some are not valid."""

import re

PATHS = ["a", "b", "a.b", "a.a.b", "a.0", "é", "a."]
_NAMES = ["a", "a", "a", "b", "b", "b", "a.b", "0", "é", "", "ab"]
_SCALARS = [
    *('"x"', '"X"', '" x"', '"a"', '"b"', '"y"', '"é"', '"É"', '""', '" "', '"\u3000"', '"\x7f"'),
    *(r'"\u0078"', r'"\\"', r'"\\\""', r'"\ud800"', '"\udcff"', '"{[,"', r'"\"a\":1}"', '"1"'),
    *("1", "1", "2", "10", "-3", "0", "-0", "1.0", "1e1", "1" + "0" * 40, "true", "null"),
]
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"( ?:)?|[-.\w]+')
_MUTATIONS = [*'{}[],:" \\\t', "", "  ", "NaN", r'"\u0061":1,']


def generate_json_line(rng):
    line = _generate_object(rng, 1, rng.choice(["", "", " "]))
    while rng.random() < 0.25:
        index = rng.randrange(len(line) + 1)
        line = line[:index] + rng.choice(_MUTATIONS) + line[index + rng.randrange(2) :]
    return line


def generate_similar_lines(rng, count):
    """Return lines that differ from a random line mostly in their scalars."""
    line = generate_json_line(rng)

    def replace_scalar(match):
        if match[1] or rng.random() < 0.6:
            return match[0]
        return rng.choice(_MUTATIONS if rng.random() < 0.05 else _SCALARS)

    return [_TOKEN.sub(replace_scalar, line) for _ in range(count)]


def _generate_object(rng, depth, space):
    members = [
        f'{space}"{rng.choice(_NAMES)}"{space}:{space}{_generate_value(rng, depth, space)}{space}'
        for _ in range(rng.randrange(5 if depth == 1 else 3))
    ]
    return "{" + ",".join(members) + "}"


def _generate_value(rng, depth, space):
    choice = rng.random()
    if choice < 0.3:
        return _generate_object(rng, depth + 1, space)
    if choice < 0.4:
        items = [_generate_value(rng, depth + 1, space) for _ in range(rng.randrange(3))]
        return "[" + f",{space}".join(items) + "]"
    return rng.choice(_SCALARS)
