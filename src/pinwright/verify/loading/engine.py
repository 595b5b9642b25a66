"""The packages that an image exists to run."""

from pinwright.context import Variant

_ENGINES = ("vllm", "sglang", "tensorrt-llm")


def engine_and_torch(variant: Variant) -> set[str]:
    """Normalised names. The engine is the framework's own component, or a known one that is not pinned."""
    component = variant.components.get(variant.framework)
    return {"torch", *_ENGINES, *(component.python_packages if component else ())}
