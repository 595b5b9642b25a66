"""Package databases and ecosystems that are recognised but not read. Each becomes a stated gap."""

import posixpath
import re

from pinwright.inventory.readers import Reader, name_only
from pinwright.inventory.survey import Found, Survey

# The end of a path, its ecosystem, and what it is.
_SIGNS = (
    (r"/rpm/Packages", "rpm", "rpm's Berkeley DB format"),
    (r"/rpm/Packages\.db", "rpm", "rpm's ndb format"),
    (r"/apk/db/installed", "apk", "Alpine's package database"),
    (r"/pacman/local/ALPM_DB_VERSION", "alpm", "pacman's package database"),
    (r"/db/pkg/[^/]+/[^/]+/CONTENTS", "ebuild", "Portage's package database"),
    (r"\.[jwe]ar", "maven", "The content of Java archives"),
    (r"/node_modules/(?:@[^/]+/)?[^/]+/package\.json", "npm", "The content of node_modules"),
    (r"/labextensions/(?:@[^/]+/)?[^/]+/package\.json", "npm", "The content of Jupyter extensions"),
    (r"/specifications/[^/]+\.gemspec", "gem", "The content of Ruby gems"),
    (r"\.deps\.json", "nuget", "The content of .NET programs"),
    (r"/(?:site|dist)-packages/[^/]+\.egg", "pypi", "The content of zipped eggs"),
)
SIGN = Reader("unsupported", 1, tuple(suffix for suffix, _, _ in _SIGNS), read=name_only)
READERS = (SIGN,)
_TREE = re.compile(r".*?/(?:node_modules|labextensions|db/pkg)(?=/)")


def extract(survey: Survey, found: Found) -> None:
    for path in survey.files.paths_for(SIGN):
        for suffix, ecosystem, what in _SIGNS:
            if re.search(rf"{suffix}\Z", path) and survey.files.file(path):
                # One gap stands for a whole tree or folder of them.
                tree = _TREE.match(path)
                place = (
                    tree[0]
                    if tree
                    else posixpath.dirname(path)
                    if suffix.startswith(r"\.") or "[^/]" in suffix
                    else path
                )
                found.gap(ecosystem, place, f"{what} is not read.")
