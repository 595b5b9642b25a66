"""A set of variants in a few words."""

from collections.abc import Sequence

from pinwright.context.variant import Variant


def describe(variants: Sequence[Variant], matrix: Sequence[Variant]) -> str:
    """What they have in common, such as `all vllm on xpu and cpu`."""
    if len(variants) == len(matrix):
        return "the whole matrix"
    words = []
    for name, template in (("framework", "{}"), ("device", "on {}"), ("arch", "for {}"), ("target", "({})")):
        values = list(dict.fromkeys(getattr(variant, name) for variant in variants))
        narrowed = [variant for variant in matrix if getattr(variant, name) in values]
        if len(narrowed) < len(matrix) or (name == "framework" and len(values) == 1):
            words.append(template.format(" and ".join(filter(None, (", ".join(values[:-1]), values[-1])))))
        matrix = narrowed
    if all(variant.efa for variant in variants):
        words.append("with EFA")
    return " ".join(["all", *words]) if words else "across the matrix"
