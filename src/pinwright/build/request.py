"""Turns the options of `build` into what an engine is asked for."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinwright.build.engine import BuildRequest, is_loopback
from pinwright.common.errors import PinwrightError, did_you_mean
from pinwright.common.files import write_atomic
from pinwright.common.python_index import index_url
from pinwright.context import Variant
from pinwright.project import Project
from pinwright.project.render_files import RENDERED, file_name
from pinwright.render.dockerfile import parse_dockerfile

_INDEX_VARIABLE = "PINWRIGHT_INDEX_URL"
_TAG = re.compile(r"([\w.\[\]:-]+/)?[a-z0-9][a-z0-9._/-]*:\w[\w.-]{0,127}")


@dataclass(frozen=True)
class BuildOptions:
    engine: str | None = None
    tags: Sequence[str] = ()
    overrides: Mapping[str, str] = field(default_factory=dict)
    build_args: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    ca_bundle: Path | None = None
    network: str | None = None
    no_cache: bool = False
    output: Path | None = None
    legal: bool = False
    smoke: bool = True
    push: bool = False


def tags_of(variant: Variant, options: BuildOptions) -> list[str]:
    return [_checked_tag(tag.replace("{id}", variant.id), options) for tag in options.tags or [variant.tag]]


def request_for(project: Project, variant: Variant, options: BuildOptions) -> BuildRequest:
    """Also writes the Dockerfile that the request names."""
    text = project.dockerfile(variant)
    write_atomic(path := project.root / RENDERED / file_name(variant.id), text)
    return BuildRequest(
        path,
        project.root,
        variant.platform,
        tags_of(variant, options)[0],
        _arguments(text, options.build_args, project),
        _secrets(options),
        options.network,
        options.no_cache,
        plain_http=bool(variant.images) and all(is_loopback(str(image)) for image in variant.images),
    )


def secret_environment() -> dict[str, str]:
    return {_INDEX_VARIABLE: url} if (url := index_url()) else {}


def overrides_of(project: Project, options: BuildOptions) -> dict[str, str]:
    """A build argument named after a key sets that key, so that what is verified follows it."""
    overrides = {key.lower(): value for key, value in options.overrides.items()}
    for name, value in options.build_args.items():
        if name.lower() in project.context.keys and overrides.setdefault(name.lower(), value) != value:
            raise PinwrightError(f"--build-arg {name} and --set {name.lower()} disagree. Give one of them.")
    return overrides


def _arguments(text: str, given: Mapping[str, str], project: Project) -> dict[str, str]:
    declared = parse_dockerfile(text).argument_names
    for name in given.keys() - declared:
        if name.lower() not in project.context.keys and (hint := did_you_mean(name, declared)):
            raise PinwrightError(f"--build-arg {name}: the Dockerfile has no such ARG.{hint}")
    # Under sudo, the caller is the one who ran sudo.
    caller = {
        "USER_UID": os.environ.get("SUDO_UID", os.getuid()),
        "USER_GID": os.environ.get("SUDO_GID", os.getgid()),
    }
    return {**{name: str(value) for name, value in caller.items() if name in declared}, **given}


def _secrets(options: BuildOptions) -> list[str]:
    own = {
        "index_url": index_url() and f"env={_INDEX_VARIABLE}",
        "ca_bundle": options.ca_bundle and f"src={options.ca_bundle.absolute()}",
    }
    given = {part for secret in options.secrets for part in secret.split(",")}
    return [
        *(f"id={name},{at}" for name, at in own.items() if at and f"id={name}" not in given),
        *options.secrets,
    ]


def _checked_tag(tag: str, options: BuildOptions) -> str:
    tag = tag if ":" in tag.rpartition("/")[2] else f"{tag}:latest"
    if not _TAG.fullmatch(tag) or tag.startswith("-"):
        raise PinwrightError(f"{tag} is not an image name such as registry.example/team/vllm:1.0.")
    if options.push and "/" not in tag:
        raise PinwrightError(
            f"--push needs a registry, and {tag} names none. Pass --tag, or set image_repository."
        )
    return tag
