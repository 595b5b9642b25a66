"""What pinwright asks of a container engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class BuildRequest:
    dockerfile: Path
    folder: Path  # the build context
    platform: str
    tag: str
    arguments: Mapping[str, str]
    secrets: Sequence[str] = ()  # as --secret takes them; they name a file or a variable, never a value
    network: str | None = None
    no_cache: bool = False
    plain_http: bool = False  # every image that it pulls is on this machine

    def flags(self) -> list[str]:
        """Both engines spell these alike."""
        flags = ["--file", str(self.dockerfile), "--platform", self.platform, "--tag", self.tag]
        for name, value in self.arguments.items():
            flags += ["--build-arg", f"{name}={value}"]
        for secret in self.secrets:
            flags += ["--secret", secret]
        flags += ["--network", self.network] if self.network else []
        return [*flags, *(["--no-cache"] if self.no_cache else []), str(self.folder)]


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None after the time limit; above 128 for a signal
    stdout: str
    stderr: str


class Sandbox(Protocol):
    """An image, ready to run commands with no network."""

    def has_device(self, kind: str) -> bool: ...

    def run(self, command: Sequence[str], seconds: float, device: str | None) -> Outcome: ...

    def close(self) -> None: ...


class Engine(Protocol):
    name: str
    transport: str  # how `pinwright sbom` names an image that this engine holds

    def problem(self) -> str | None:
        """Why it cannot be used."""

    def build_command(self, request: BuildRequest) -> list[str]: ...

    def add_tag(self, tag: str, another: str) -> None: ...

    def push(self, tag: str) -> None: ...

    def export(self, tag: str, layout: Path) -> None: ...

    def sandbox(self, image: str) -> Sandbox: ...


def reporting_signals(command: Sequence[str]) -> list[str]:
    """Under a shell, death by a signal becomes status 128 + N, which every engine passes on."""
    return ["/bin/sh", "-c", '"$@"; exit $?', "sh", *command]


def is_loopback(image: str) -> bool:
    host, slash, _ = image.partition("/")
    return bool(slash) and host.rsplit(":", 1)[0] in ("localhost", "127.0.0.1", "[::1]")
