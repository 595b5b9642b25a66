"""One module per ecosystem. Each names the files that it needs, and finds packages in the merged image."""

from pinwright.inventory.extractors import (
    conda,
    dpkg,
    golang,
    interpreter,
    model_support,
    native,
    os_release,
    python,
    rpm,
    unsupported,
    wheel_sboms,
)
from pinwright.inventory.survey import LICENSE_FILE

# Of the readers that match a path, the one with the longest suffix wins, then the first.
READERS = (
    *os_release.READERS,
    *dpkg.READERS,
    *rpm.READERS,
    *conda.READERS,
    *interpreter.READERS,
    *python.READERS,
    *wheel_sboms.READERS,
    *model_support.READERS,
    *native.READERS,
    LICENSE_FILE,
    *unsupported.READERS,
    *golang.READERS,
)

# Package managers come before the things that they may own.
EXTRACTORS = (
    os_release.extract,
    dpkg.extract,
    rpm.extract,
    conda.extract,
    interpreter.select,
    interpreter.extract,
    python.extract,
    wheel_sboms.extract,
    native.extract,
    golang.extract,
    unsupported.extract,
)
