"""Damaged copies of a valid file."""

import random
import re

_SCRAPS = (
    *(
        '"',
        "'",
        "{",
        "}",
        "[",
        "]",
        "[[",
        "=",
        ":",
        ",",
        "\n",
        "\t",
        "\\",
        "\0",
        "é",
        "*",
        "!",
        "@",
        "/",
        "../",
    ),
    *("null", "true", "1.10", "7", "[]", "{}", '""', '"\\ud800"', " AND ", " WITH ", "(", ")", "9" * 5000),
)


def mutations(text, count, seed=0):
    generator = random.Random(seed)
    tokens = re.findall(r'"[^"\n]*"|\w+|\s+|.', text)
    for _ in range(count):
        damaged = list(tokens)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(damaged))
            old, scrap = damaged[at], generator.choice(_SCRAPS)
            cut = generator.randint(0, len(old))
            choices = (scrap, generator.choice(tokens), "", old.upper(), old[:cut] + scrap + old[cut:])
            damaged[at] = generator.choice(choices)
        yield "".join(damaged)
