"""Runs a container engine: builds, pushes, exports and smoke checks."""

import shutil

from pinwright.build.buildah import Buildah
from pinwright.build.docker import Docker
from pinwright.build.engine import Engine
from pinwright.common.errors import PinwrightError

ENGINES: dict[str, Engine] = {"docker": Docker(), "buildah": Buildah()}


def choose_engine(name: str | None, must_work: bool = True) -> Engine:
    """The one named; else Docker where its engine answers, else buildah."""
    if name:
        engine = ENGINES[name]
        if must_work and (problem := engine.problem()):
            raise PinwrightError(f"--engine {name} cannot be used: {problem}.")
        return engine
    if not (problem := ENGINES["docker"].problem()):
        return ENGINES["docker"]
    if must_work and not shutil.which("buildah"):
        raise PinwrightError(
            f"no engine to build with: {problem}, and buildah is not installed. Install one."
        )
    return ENGINES["buildah"]
