"""The models and parsers that vLLM and transformers know, read from their source and never run."""

import ast
import posixpath
import warnings
from collections.abc import Iterator

from pinwright.common.files import MIB
from pinwright.inventory.filesystem import FileSystem
from pinwright.inventory.model import Package, Presence
from pinwright.inventory.readers import Reader, whole

_MODELS = "vllm/model_executor/models/registry.py"
_REASONING = "vllm/reasoning/__init__.py"
_TOOLS = ("vllm/tool_parsers/__init__.py", "vllm/entrypoints/openai/tool_parsers/__init__.py")
_CONFIGS = ("transformers/models/auto/auto_mappings.py", "transformers/models/auto/configuration_auto.py")
_VLLM_CONFIGS = "vllm/transformers_utils/config.py"
_MODULES = (_MODELS, _REASONING, *_TOOLS, *_CONFIGS, _VLLM_CONFIGS)
SOURCE = Reader("model_tables", 1, tuple(f"/{path}" for path in _MODULES), read=whole(limit=4 * MIB))
READERS = (SOURCE,)

# A module's top-level tables and their keys; None for one that is not spelt out in full.
Tables = dict[str, set[str] | None]


def knowledge(files: FileSystem, package: Package) -> dict[str, tuple[str, ...]]:
    if package.presence is not Presence.INSTALLED or not package.path:
        return {}
    root = posixpath.dirname(package.path)

    def keys(table: str, *modules: str) -> set[str] | None:
        tables: Tables = {}
        for module in modules:
            if (source := files.read(f"{root}/{module}", SOURCE)) is not None:
                _read_tables(source, tables)
        return tables.get(table)

    if package.key == "pypi:vllm":
        backend = keys("_TRANSFORMERS_BACKEND_MODELS", _MODELS) or set()
        found = {
            "architectures": (keys("_VLLM_MODELS", _MODELS) or set()) - backend,
            "transformers_backend": backend,
            "model_types": keys("_CONFIG_REGISTRY", _VLLM_CONFIGS),
            "reasoning_parsers": keys("_REASONING_PARSERS_TO_REGISTER", _REASONING),
            "tool_parsers": keys("_TOOL_PARSERS_TO_REGISTER", _TOOLS[0])
            or keys("_TOOL_PARSERS_TO_REGISTER", _TOOLS[1]),
        }
    elif package.key == "pypi:transformers":
        found = {"model_types": keys("CONFIG_MAPPING_NAMES", *_CONFIGS)}
    else:
        return {}
    return {name: tuple(sorted(values)) for name, values in found.items() if values}


def _read_tables(source: bytes, tables: Tables) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            for name, value in _definitions(ast.parse(source)):
                tables[name] = _keys(value, tables)
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        tables.clear()


def _definitions(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Each top-level statement that sets or extends a name, as that name's new value."""
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as table, "update"), [more], [])):
                yield name, ast.Dict([None, None], [table, more])
            case ast.Assign([ast.Subscript(ast.Name(name) as table, key)], value):
                yield name, ast.Dict([None, key], [table, value])


def _keys(node: ast.expr, tables: Tables) -> set[str] | None:
    parts: list[set[str] | None]
    match node:
        case ast.Name(name):
            return tables.get(name)
        case ast.Dict(keys, values):
            parts = [
                _literal(key) if key else _keys(value, tables)
                for key, value in zip(keys, values, strict=True)
            ]
        case ast.DictComp(ast.Name(key), _, [ast.comprehension(ast.Tuple([ast.Name(bound), _]), items)]) if (
            key == bound and ast.unparse(items) == "_TEXT_GENERATION_MODELS.items()"
        ):
            return set()  # vLLM lists some text models again for embedding, which adds no architecture
        case ast.List(pairs):
            parts = [
                _literal(pair.elts[0]) if isinstance(pair, ast.Tuple) and pair.elts else None
                for pair in pairs
            ]
        case ast.Call(
            ast.Name("OrderedDict" | "LazyConfigDict" | "dict") | ast.Subscript(ast.Name("OrderedDict")),
            arguments,
            named,
        ):
            parts = [_keys(argument, tables) for argument in arguments]
            parts += [{item.arg} if item.arg else _keys(item.value, tables) for item in named]
        case _:
            return None
    return None if None in parts else {key for part in parts for key in part or ()}


def _literal(node: ast.expr) -> set[str] | None:
    return {node.value} if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
