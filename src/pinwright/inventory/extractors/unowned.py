"""Programs that no package accounts for. Each is a gap, since nothing says what it is made of."""

import posixpath
import re
from itertools import groupby

from pinwright.inventory.embedded.build_notes import BuildNotes
from pinwright.inventory.extractors import build_notes, golang, interpreter, native, npm
from pinwright.inventory.extractors.placement import locate
from pinwright.inventory.model import Presence
from pinwright.inventory.survey import Found, Survey

_LIBRARY = re.compile(r"\.(?:so(?:\.[^/]*)?|node|cubin|hsaco|co|debug)\Z")
_ANY_EXECUTE = 0o111
_NAMED_IN_FOLDER = 10  # with more, one gap stands for the folder
_SHARED_PREFIXES = ("", "/usr", "/usr/local", "/opt")


def extract(survey: Survey, found: Found) -> None:
    identified = [survey.found_by(each.extract) for each in (golang, build_notes, native, interpreter)]
    known = {package.path for result in identified for package in result.packages}
    known |= {gap.path for result in identified for gap in result.gaps}
    folders = _folders_of_packages(survey)
    programs = [
        path
        for path in survey.files.paths_for(build_notes.NOTES)
        if not (_LIBRARY.search(path) or path in known or path.startswith(folders))
        and _is_unowned_program(survey, path)
    ]
    for folder, group in groupby(sorted(programs, key=posixpath.dirname), posixpath.dirname):
        paths = list(group)
        if len(paths) > _NAMED_IN_FOLDER:
            found.gap("generic", folder, "No package owns the programs in it, so their contents are unknown.")
        else:
            for path in paths:
                found.gap("generic", path, "No package owns this program, so its contents are unknown.")


def _folders_of_packages(survey: Survey) -> tuple[str, ...]:
    """Those that belong to one package without a list of files: a source build's prefix, an npm package."""
    prefixes = (
        path.rpartition("/share/pinwright/")[0] for path in survey.files.paths_for(native.SOURCE_RECORD)
    )
    installed = (
        each for each in survey.found_by(npm.extract).packages if each.presence is Presence.INSTALLED
    )
    folders = {*prefixes, *(posixpath.dirname(each.path or "") for each in installed)}
    return tuple(f"{folder}/" for folder in folders if folder not in _SHARED_PREFIXES)


def _is_unowned_program(survey: Survey, path: str) -> bool:
    files = survey.files
    presence, _, owner = locate(survey, path)
    file = files.file(path, follow=False)
    if owner or presence is Presence.CACHED or not (file and file.mode & _ANY_EXECUTE):
        return False
    folder, name = posixpath.split(path)
    copy_in_venv = re.fullmatch(r"python[\d.]*t?", name) and f"{folder}/../pyvenv.cfg" in files
    return not copy_in_venv and BuildNotes.of(files.read(path, build_notes.NOTES)).runnable
