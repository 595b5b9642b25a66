"""Faults in a rendered Dockerfile that an engine would find late, or pass in silence."""

import re
from collections.abc import Callable, Iterator

from pinwright.common.errors import did_you_mean
from pinwright.common.findings import Finding
from pinwright.lint import rules
from pinwright.render.dockerfile import Dockerfile, Instruction, Stage, expand

_PLATFORM_ARGUMENTS = {
    f"{side}{part}" for side in ("TARGET", "BUILD") for part in ("PLATFORM", "OS", "ARCH", "VARIANT")
}
_IMAGE = re.compile(r"[a-zA-Z0-9][\w.:-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@\w+:[0-9a-f]+)?")
_UNEXPANDED = ("CMD", "ENTRYPOINT", "HEALTHCHECK", "ONBUILD", "SHELL")


def dockerfile_findings(dockerfile: Dockerfile, has_files: Callable[[str], bool]) -> Iterator[Finding]:
    if not dockerfile.stages:
        yield rules.UNKNOWN_STAGE.finding("the Dockerfile has no FROM.")
    yield from _arguments(dockerfile)
    yield from _references(dockerfile)
    for source, instruction in dockerfile.sources:
        if "$" not in source and not has_files(source):
            message = f"{instruction.keyword} takes {source}, which is not in the project."
            yield rules.MISSING_FILE.finding(message)


def _arguments(dockerfile: Dockerfile) -> Iterator[Finding]:
    arguments = dockerfile.argument_names | _PLATFORM_ARGUMENTS
    inherited: dict[str | None, set[str]] = {}
    for index, stage in enumerate(dockerfile.stages):
        for name in sorted(stage.start.variables - dockerfile.arguments.keys() - _PLATFORM_ARGUMENTS):
            if f"${{{name}:-" not in stage.start.body:
                message = f"`FROM {stage.base}` uses {name}. Declare `ARG {name}` above the first FROM."
                yield rules.UNDECLARED_ARG.finding(message)
        # A stage built FROM another keeps its ARGs and ENVs.
        visible = inherited[stage.name] = set(inherited.get(stage.base.lower(), ()))
        for instruction in stage.instructions:
            if "$" in instruction.body or instruction.flags:
                for name in sorted((instruction.variables & arguments) - visible):
                    if instruction.keyword not in _UNEXPANDED and not _sets_itself(instruction, name):
                        message = f"the stage {stage.name or index} uses {name}, which is empty there."
                        yield rules.UNDECLARED_ARG.finding(f"{message} Add `ARG {name}` to it.")
            if instruction.keyword in ("ARG", "ENV"):
                visible.update(instruction.assignments)


def _sets_itself(instruction: Instruction, name: str) -> bool:
    own = re.search(rf"(?<![\w-])({name}=(?![\"']?\${{?{name}\b)|for\s+{name}\s+in\b)", instruction.body)
    return instruction.keyword == "RUN" and bool(own)


def _references(dockerfile: Dockerfile) -> Iterator[Finding]:
    names = [stage.name for stage in dockerfile.stages if stage.name]
    earlier: set[str] = set()
    for index, stage in enumerate(dockerfile.stages):
        yield from _reference("FROM", stage.base, stage, earlier, names, dockerfile)
        for instruction in stage.instructions:
            for source in instruction.stages_read:
                if not (source.isdigit() and int(source) < index):
                    yield from _reference(
                        f"{instruction.keyword} --from", source, stage, earlier, names, dockerfile
                    )
        earlier.update([stage.name] if stage.name else [])


def _reference(
    use: str, written: str, stage: Stage, earlier: set[str], names: list[str], dockerfile: Dockerfile
) -> Iterator[Finding]:
    name = expand(written, dockerfile.arguments)
    if name.lower() in earlier or name == "scratch" or "$" in name:
        return
    # A bare word would be pulled from Docker Hub as :latest, which is never what a pinned build means.
    if not (_IMAGE.fullmatch(name) and re.search("[:/@]", name)):
        hint = " That stage comes later." if name.lower() in names else did_you_mean(name, earlier)
        message = (
            f"`{use} {written}` in {stage.name or 'a stage'} names no earlier stage, and no image with a tag."
        )
        yield rules.UNKNOWN_STAGE.finding(message + hint)
