"""The rules of native code."""

from pinwright.common.findings import Severity
from pinwright.common.rules import Rule
from pinwright.verify.loading.faults import Cause

_WEIGHT = (
    " It is an error for the entry point, the interpreter, the engine, torch, a pinned package and an "
    "extension that uses torch, and a warning for other files and for the vendor's own faults."
)

LIBRARY_MISSING = Rule(
    "library-missing",
    Severity.ERROR,
    f"A native file needs a library that the loader does not find.{_WEIGHT}",
    "Put the library where the loader looks, or list the file under `may_not_load` with a reason.",
)
SYMBOL_VERSION = Rule(
    "symbol-version",
    Severity.ERROR,
    f"A native file needs a symbol version, such as GLIBC_2.38, that the image's library lacks.{_WEIGHT}",
    "Use a base image with a newer library, or a build for an older one.",
)
SYMBOL_UNDEFINED = Rule(
    "symbol-undefined",
    Severity.ERROR,
    f"A native file uses a symbol that nothing defines, as when it was built for another torch.{_WEIGHT}",
    "Install a build made for the torch, Python and libraries that the image has.",
)
BINARY_ARCHITECTURE = Rule(
    "binary-architecture",
    Severity.ERROR,
    f"A native file, or a library that it needs, is built for another processor.{_WEIGHT}",
    "Install the build for the image's platform.",
)
BINARY_DAMAGED = Rule(
    "binary-damaged",
    Severity.ERROR,
    f"A native file, or a library that it needs, is cut short or is no valid ELF file.{_WEIGHT}",
    "Install it again.",
)
PYTHON_ABI = Rule(
    "python-abi",
    Severity.ERROR,
    f"An extension module is built only for another Python, so the image's does not see it.{_WEIGHT}",
    "Install the package with the image's own Python.",
)
NUMPY_ABI = Rule(
    "numpy-abi",
    Severity.ERROR,
    f"An extension module is built for numpy 1, and the image has a later one.{_WEIGHT}",
    "Upgrade the package, or keep numpy below 2.",
)
ENTRY_POINT = Rule(
    "entry-point",
    Severity.ERROR,
    "The image's command, or a program that its #! line names, is absent or cannot be run.",
    "Correct the ENTRYPOINT or CMD, or the file.",
)
NOT_CHECKABLE = Rule(
    "loading-not-checkable",
    Severity.NOTE,
    "Native code was not checked: the input has no files, loader or interpreter, or a file is unreadable.",
    "Verify the image itself, or load those files in a smoke check.",
)

RULES = {
    Cause.LIBRARY: LIBRARY_MISSING,
    Cause.VERSION: SYMBOL_VERSION,
    Cause.SYMBOL: SYMBOL_UNDEFINED,
    Cause.ARCHITECTURE: BINARY_ARCHITECTURE,
    Cause.DAMAGE: BINARY_DAMAGED,
    Cause.PYTHON: PYTHON_ABI,
    Cause.NUMPY: NUMPY_ABI,
    Cause.ENTRY: ENTRY_POINT,
}
