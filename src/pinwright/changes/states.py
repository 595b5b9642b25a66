"""Opens the two states that a diff compares: folders, commits or the working tree."""

import filecmp
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pinwright.changes.git import Repository
from pinwright.changes.paths import taken_by
from pinwright.common.errors import PinwrightError
from pinwright.common.files import read_text
from pinwright.common.yamlsource import MAX_BYTES
from pinwright.context import CONTEXT_FILE, Context, parse_context
from pinwright.project import Project
from pinwright.project.lock_file import LOCKS
from pinwright.render import TEMPLATES


@dataclass(frozen=True)
class States:
    old: Project
    new: Project
    # For the source of a COPY, the files below it that differ.
    differing: Callable[[str], Collection[str]] = lambda source: ()
    # Of these files in the working tree, those that the other side cannot have.
    unversioned: Callable[[list[str]], list[str]] | None = None
    # Every file of the new side, where that is a commit and not a folder.
    committed: Callable[[], list[str]] | None = None

    def new_files(self, source: str) -> list[str]:
        if self.committed:
            return taken_by(source, self.committed())
        return [path.relative_to(self.new.root).as_posix() for path in self.new.files_matching(source)]


@contextmanager
def open_states(project: Project, other: str) -> Iterator[States]:
    """`other` is a folder, a context file, a ref, `A..B` or `A...B`."""
    path = Path(other)
    if os.path.isfile(path / CONTEXT_FILE):  # noqa: PTH113  (Path.is_file raises on an overlong name)
        old = Project(path.absolute())
        yield States(old, project, lambda source: _differing_files(old, project, source))
    elif path.suffix in (".yaml", ".yml") and path.is_file():
        yield States(Project(project.root, parse_context(read_text(path, MAX_BYTES), path)), project)
    elif other.startswith(("/", ".")) and not other.lstrip(".")[:1].isalnum():
        raise PinwrightError(f"is not a folder with a {CONTEXT_FILE}.", other)
    else:
        with TemporaryDirectory(prefix="pinwright-diff-") as scratch:
            try:
                yield _git_states(project, other, Path(scratch))
            except PinwrightError as error:
                if not str(error.path).startswith(scratch):
                    raise
                raise PinwrightError(error.message, without_scratch(error.path), error.line) from error


def without_scratch(path: Path | str | None) -> str:
    """A file of an exported commit as git would name it: `1a2b3c4d5e6f:templates/Dockerfile.j2`."""
    return re.sub(r".*/pinwright-diff-[^/]+/([0-9a-f]{12})/", r"\1:", str(path))


def _git_states(project: Project, other: str, scratch: Path) -> States:
    repository = Repository(project.root)
    start, dots, end = other.partition("..." if "..." in other else "..")
    start, end = start or "HEAD", end or "HEAD"
    base = repository.commit(start) if dots == ".." else repository.merge_base(start, end)
    old = _exported(repository, base, scratch)
    if dots:
        tip = repository.commit(end)
        new, paths = _exported(repository, tip, scratch), repository.differing(base, tip)
        return States(old, new, partial(taken_by, paths=paths), committed=partial(repository.files, tip))
    paths = repository.differing_from_work_tree(base, scratch)
    return States(old, project, partial(taken_by, paths=paths), repository.ignored)


def _exported(repository: Repository, commit: str, scratch: Path) -> Project:
    folder = scratch / commit[:12]
    repository.export(commit, (CONTEXT_FILE, ".dockerignore"), (TEMPLATES, LOCKS), folder)
    path = folder / CONTEXT_FILE
    return Project(folder, None if path.is_file() else Context(path, (), {}, {}))  # none: it came later


def _differing_files(old: Project, new: Project, source: str) -> list[str]:
    glob = re.sub(r"\$\{[^}]*\}|\$\w+", "*", source)
    before, after = (
        {path.relative_to(side.root).as_posix(): path for path in side.files_matching(glob)}
        for side in (old, new)
    )
    same = {name for name in before.keys() & after.keys() if _is_same(before[name], after[name])}
    return sorted((before.keys() | after.keys()) - same)


def _is_same(old: Path, new: Path) -> bool:
    is_executable = [path.stat().st_mode & 0o100 for path in (old, new)]
    return is_executable[0] == is_executable[1] and filecmp.cmp(old, new, shallow=False)
