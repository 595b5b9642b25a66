"""Tries every native file of an image, and says which cannot load."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

from pinwright.common.requirements import declared_by, marker_environment
from pinwright.inventory.environment import base_python, python_in_use
from pinwright.inventory.model import Inventory, Package
from pinwright.inventory.startup import path_folders
from pinwright.verify.loading.container import Container, Trial
from pinwright.verify.loading.entry_point import entry_programs
from pinwright.verify.loading.faults import Cause, Failure, Fault, LoadReport, Role
from pinwright.verify.loading.harmless import Harmless
from pinwright.verify.loading.interpreter import Interpreter, is_module, site_of

_K = TypeVar("_K")
_OF_TORCH = re.compile(r"lib(?:torch|c10)(?:_\w+)?\.so")
_SHARED_LIBRARY = re.compile(r"\.so(?:\.[\w.]+)?$")


class NativeSurvey:
    """A library that something links is judged with it, since that decides where its own needs are sought."""

    def __init__(self, inventory: Inventory, arch: str, harmless: Harmless, base_layers: int = 0) -> None:
        files, settings = inventory.files, inventory.settings
        if files is None or settings is None:
            raise ValueError("only a scan has files")
        self._inventory, self._files, self._settings = inventory, files, settings
        self._arch, self._harmless, self._base_layers = arch, harmless, base_layers
        self._python = Interpreter.of(inventory.python, files, arch)
        self._container = Container(files, settings, arch, self._python, harmless)
        self._binaries = self._container.binaries.all
        self._owner = cache(self._owner_of)
        self._requirements = cache(self._requirements_of)
        self._reached: set[str] = set()
        self._in_programs: set[str] = set()  # names of the libraries that some program starts with
        self._unchecked: dict[str, list[str]] = defaultdict(list)
        self.tried: dict[str, tuple[Role, list[Fault]]] = {}

    def report(self) -> LoadReport:
        failures = list(self._entry_failures())
        for path, binary in self._binaries.items():
            if path not in self.tried and (role := self._role(path)) is not Role.LIBRARY:
                self._try(path, role)
            if binary.unread:
                self._unchecked["its symbol tables are too large, or lie where no linker puts them"].append(
                    path
                )
        self._try_unreached()
        spare = set(self._spare_alternatives())
        for path, (role, faults) in self.tried.items():
            failures += (
                self._failure(path, role, fault)
                for fault in faults
                if role is Role.ENTRY or not (path in spare or self._harmless.is_optional(path, fault.needs))
            )
        return LoadReport(tuple(failures), dict(self._unchecked))

    def _entry_failures(self) -> Iterator[Failure]:
        for step in (*entry_programs(self._files, self._settings), self._python.executable):
            if isinstance(step, Fault):
                yield Failure(step.culprit, Role.ENTRY, step)
            elif step in self._binaries:
                self._try(step, Role.ENTRY)
        for fault in self._container.missing_preloads():
            yield Failure("LD_PRELOAD", Role.LIBRARY, replace(fault, culprit="LD_PRELOAD"))

    def _role(self, path: str) -> Role:
        binary = self._binaries[path]
        if is_module(path, binary):
            return Role.MODULE
        is_named_so = _SHARED_LIBRARY.search(path)
        if binary.interpreter:  # a few libraries, such as libc, can also be run
            return Role.LIBRARY if is_named_so and binary.soname else Role.PROGRAM
        return Role.LIBRARY if is_named_so or binary.needed else Role.PROGRAM

    def _try_unreached(self) -> None:
        """First those that no other of them links."""
        left = [path for path in self._binaries if path not in self._reached]
        linked = {name for path in left for name in self._binaries[path].needed}
        for path in sorted(left, key=lambda path: not linked.isdisjoint(self._names(path))):
            if path not in self._reached:
                self._try(path, Role.LIBRARY)

    def _names(self, path: str) -> set[str]:
        return {posixpath.basename(path), self._binaries[path].soname or ""} - {""}

    def _try(self, path: str, role: Role) -> None:
        self._reached.add(path)
        if role is Role.MODULE and self._python.sees(path) and (tag := self._python.foreign_tag(path)):
            if not self._python.has_own_build(path, self._files):
                own = f"cpython-{self._python.abi}-{self._python.machine}"
                text = f"is built for {tag}, so the image's Python ({own}) does not see it"
                self.tried[path] = role, [Fault(Cause.PYTHON, path, tag, text)]
        elif self._is_guest(path, role):
            self._unchecked["it is built for another processor, and nothing here needs it"].append(path)
        elif role in (Role.MODULE, Role.LIBRARY) and not (
            self._container.host or self._container.python_process
        ):
            self._unchecked["the image has no dynamic loader"].append(path)
        else:
            trial = self._trial(self._container, path, role)
            self._reached.update(trial.paths)
            if role is Role.MODULE and not (self._container.python_process and self._python.sees(path)):
                self._unchecked["no interpreter that PATH selects defines its Python symbols"].append(path)
            if role is not Role.LIBRARY:
                self._in_programs.update(*map(self._names, trial.paths))
            faults = [fault for fault in trial.faults if not self._is_up_to_its_host(path, role, fault)]
            self.tried[path] = role, [*faults, *self._numpy_faults(path, self._numpy)]

    def _trial(self, container: Container, path: str, role: Role) -> Trial:
        if role in (Role.ENTRY, Role.PROGRAM):
            return container.run(path)
        return container.open(path, _python_name(self._owner(path)))

    def _is_guest(self, path: str, role: Role) -> bool:
        """Cross compilers bring files for other processors, and some wheels have one for each."""
        if self._binaries[path].machine in ("", self._arch) or role is Role.ENTRY:
            return False
        if (role is Role.MODULE and self._python.sees(path)) or posixpath.dirname(path) in self._on_path:
            return False
        owner = self._owner(path)
        return not (owner and _python_name(owner)) or any(
            self._binaries[each].machine == self._arch for each in self._wheel_files[owner]
        )

    def _is_up_to_its_host(self, path: str, role: Role, fault: Fault) -> bool:
        """A plugin may count on the symbols and libraries of a program, and which one is not known."""
        if role is not Role.LIBRARY or site_of(path) or self._python.sees(path):
            return False
        if fault.cause is Cause.SYMBOL:
            return not any("@" in name for name in fault.symbols)
        return fault.cause is Cause.LIBRARY and fault.needs in self._in_programs

    def _numpy_faults(self, path: str, numpy: Package | None) -> Iterator[Fault]:
        is_old = self._binaries[path].numpy_abi == 1 and self._python.sees(path)
        if is_old and numpy and not (numpy.version or "1.").startswith("1.") and self._owner(path) != numpy:
            text = f"is built for numpy 1, which numpy {numpy.version} refuses"
            yield Fault(Cause.NUMPY, path, "numpy", text)

    def _spare_alternatives(self) -> Iterator[str]:
        for builds in self._harmless.alternatives:
            group = [path for path in self.tried if path in builds]
            if any(all(self._harmless.host_of(each.needs) for each in self.tried[path][1]) for path in group):
                yield from group

    def _failure(self, path: str, role: Role, fault: Fault) -> Failure:
        owner = self._owner(path)
        failure = Failure(
            path,
            role,
            replace(fault, symbols=()),
            package=owner.key if owner else None,
            version=owner.version if owner else None,
            importable=self._python.sees(path),
            uses_torch=self._uses_torch(path, role, owner),
        )
        if fault.cause is Cause.LIBRARY:
            if host := self._harmless.host_of(fault.needs):
                return replace(failure, host_devices=host.devices or ("*",))
            failure = self._with_hint(failure, owner)
        return replace(failure, inherited=self._failed_before(path, role, fault))

    def _with_hint(self, failure: Failure, owner: Package | None) -> Failure:
        name = failure.fault.needs
        if copies := self._by_name.get(name):
            near = {_python_name(owner), *self._requirements(owner)} - {None}
            # auditwheel's folders are only ever reached by RPATH.
            own = [
                each for each in copies if _python_name(self._owner(each)) in near and ".libs/" not in each
            ]
            hint = f"The image has {(own or copies)[0]}, where the loader does not look."
            return replace(failure, hint=hint, doubtful=bool(own))
        stem = f"{name.partition('.so')[0]}.so."
        others = sorted({each for each in self._sonames if each.startswith(stem)})
        return replace(failure, hint=f"The image has only {' and '.join(others)}.") if others else failure

    def _uses_torch(self, path: str, role: Role, owner: Package | None) -> bool:
        files = self._wheel_files.get(owner, [path]) if owner and role is Role.MODULE else [path]
        links = any(_OF_TORCH.fullmatch(name) for each in files for name in self._binaries[each].needed)
        return links or (role is Role.MODULE and "torch" in self._requirements(owner))

    def _failed_before(self, path: str, role: Role, fault: Fault) -> bool:
        """Whether the vendor's image had the file, with this fault."""
        before = self._before
        if not before or path not in before.binaries.all:
            return False
        old, new = before.files.stat(path), self._files.stat(path)
        if not old or not new or old.layer != new.layer:
            return False
        if fault.cause is Cause.NUMPY:
            return any(self._numpy_faults(path, (base_python(self._inventory) or {}).get("numpy")))
        if fault.cause is Cause.PYTHON:
            executable = self._python.executable
            return bool(executable and before.files.stat(executable))
        return fault in self._trial(before, path, role).faults

    @cached_property
    def _before(self) -> Container | None:
        if not self._base_layers:
            return None
        files = self._files.as_of(self._base_layers)
        return Container(files, self._settings, self._arch, self._python, self._harmless)

    def _owner_of(self, path: str) -> Package | None:
        return next(iter(self._inventory.owners(path)), None)

    def _requirements_of(self, package: Package | None) -> set[str]:
        python = self._inventory.python
        markers = marker_environment((python and python.version) or "3", self._arch)
        return {each.name for each in declared_by((package and package.requires) or (), markers)[0]}

    @cached_property
    def _numpy(self) -> Package | None:
        return next(iter(python_in_use(self._inventory).get("numpy", ())), None)

    @cached_property
    def _wheel_files(self) -> dict[Package, list[str]]:
        return _grouped((owner, path) for path in self._binaries if (owner := self._owner(path)))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        native = (path for path, binary in self._binaries.items() if binary.machine == self._arch)
        return _grouped((name, path) for path in native for name in self._names(path))

    @cached_property
    def _sonames(self) -> set[str]:
        return {each.soname for each in self._binaries.values() if each.soname and each.machine == self._arch}

    @cached_property
    def _on_path(self) -> set[str]:
        return set(map(self._files.real_path, path_folders(self._settings)))


def _python_name(package: Package | None) -> str | None:
    return package.key.removeprefix("pypi:") if package and package.ecosystem == "pypi" else None


def _grouped(pairs: Iterable[tuple[_K, str]]) -> dict[_K, list[str]]:
    groups: dict[_K, list[str]] = defaultdict(list)
    for key, path in pairs:
        groups[key].append(path)
    return groups
