"""A set of variants in a few words."""

from collections.abc import Sequence

from pinwright.context.variant import Variant

_PHRASES = {"framework": "{}", "device": "on {}", "arch": "for {}", "target": "({})"}

_Lanes = dict[str, "_Lanes"]  # the values of each field, below those of the fields before it


class Describer:
    """Made once for a matrix, so that describing a group does not take a pass over all of it."""

    def __init__(self, matrix: Sequence[Variant]) -> None:
        self._size = len(matrix)
        self._lanes: _Lanes = {}
        for variant in matrix:
            lanes = self._lanes
            for name in _PHRASES:
                lanes = lanes.setdefault(getattr(variant, name), {})

    def describe(self, variants: Sequence[Variant]) -> str:
        """What they have in common, such as `all vllm on xpu and cpu`."""
        if len(variants) == self._size:
            return "the whole matrix"
        words, level = [], [self._lanes]
        for name, phrase in _PHRASES.items():
            values = dict.fromkeys(getattr(variant, name) for variant in variants)
            chosen = [lanes[value] for lanes in level for value in lanes.keys() & values.keys()]
            if len(chosen) < sum(map(len, level)) or (name == "framework" and len(values) == 1):
                *others, last = values
                words.append(phrase.format(f"{', '.join(others)} and {last}" if others else last))
            level = chosen
        if all(variant.efa for variant in variants):
            words.append("with EFA")
        return " ".join(["all", *words]) if words else "across the matrix"
