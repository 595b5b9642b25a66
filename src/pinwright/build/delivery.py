"""Where an image goes once it has passed: a layout, a registry, and there its evidence."""

from dataclasses import replace

from pinwright.build.candidate import Candidate
from pinwright.build.record import Build
from pinwright.build.request import BuildOptions
from pinwright.image import ImageName
from pinwright.image.bundle import bundle_of
from pinwright.image.writing import write_image
from pinwright.project import Project
from pinwright.publish.release import Checked, PublishOptions, Release, open_destinations, prepare_release
from pinwright.vulns.run import VulnsOptions


class Delivery:
    """Making one gathers the evidence, which can add findings. It writes nothing yet."""

    def __init__(self, project: Project, build: Build, candidate: Candidate, options: BuildOptions) -> None:
        self._build, self._image, self._layout = build, candidate.image, options.output
        names = [f"docker://{tag}" for tag in build.tags] if options.push else []
        if names and _attaches(build, options):
            checked = Checked(candidate.image, candidate.inventory, build.variant)
            settings = PublishOptions(options.signer, VulnsOptions(db=options.db), built_here=True)
            self._release = prepare_release([checked], names, settings, project)
            build.findings += (replace(each, variants=()) for each in self._release.findings)
        else:
            self._release = Release(bundle_of(candidate.image), open_destinations(names, None), None)

    def write(self) -> None:
        build = self._build
        if self._layout:
            write_image(self._image, f"oci:{self._layout}:{ImageName.split(build.tags[0]).tag}")
            build.output = str(self._layout)
        if self._release.destinations:
            self._release.write()
            build.pushed, build.attached = True, self._release.attached_document()


def _attaches(build: Build, options: BuildOptions) -> bool:
    if options.signer:
        return True
    return build.variant.flag("attach") if options.attach is None else options.attach
