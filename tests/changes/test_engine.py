"""Generated build contexts, built by the real engine: where an image's files differ, `diff` must say so."""

import os
import random
import shutil
import subprocess
import tarfile
from collections import defaultdict

from support.engine import on_engines
from support.history import changed_ids, commit
from support.projects import write_project

LANES = 60  # each has its own folder, source and edit, so that two builds judge them all
START = "FROM scratch\nARG LATE=real\n"
NAMED = (
    "real/a.sh",
    "real/deep/d.sh",
    "other/x.sh",
    "other/deep/d.sh",
)  # never hidden, or a build would fail
SPARE = ("real/b.txt", "real/_c.sh", "real/Up.SH", "real/deep/e.txt", "real/deep/er/f.sh", "other/y.txt")
LINKS = {
    "file": "other/x.sh",
    "folder": "real",
    "absolute": "/{lane}/other",
    "chain": "folder/deep",
    "climbing": "../../../{lane}/other",
    "real/inner": "../other/x.sh",
}
SOURCES = (
    *(
        "real",
        "real/",
        "./real/../other",
        "real/a.sh",
        "file",
        "folder",
        "folder/",
        "folder/a.sh",
        "absolute",
    ),
    *("chain", "chain/d.sh", "climbing/x.sh", "real/inner", "real/*.sh", "real/[a-c_]*", "real/[^b]*.sh"),
    *("real/?.*", "*/deep", "folder/*.sh", "fi*", "real/**", "${LATE}/deep", '"real/deep"', "."),
)
IGNORED = (
    *("**/*.txt", "*/*.txt", "real/deep/er", "real/deep/er/", "real/up.sh", "real/[A-Z]*", "real/_?.sh"),
    *("**/er/**", "real/**/e.txt", "**/deep/er\n!{lane}/real/deep/er/f.sh", "**/*.txt\n!{lane}/**/b.txt"),
)


def lay_out(folder):
    write_project(folder, None, files={name: name for name in (*NAMED, *SPARE)})
    for name, target in LINKS.items():
        (folder / name).symlink_to(target.format(lane=folder.name))


def ignore_line(rng, lane):
    return f"{rng.choice(['', '/', './'])}{lane}/{rng.choice(IGNORED).format(lane=lane)}\n"


def edit_at_random(rng, folder):
    def relink(name, target):
        (folder / name).unlink()
        (folder / name).symlink_to(target)

    def ignore():
        with (folder.parent / ".dockerignore").open("a") as file:
            file.write(ignore_line(rng, folder.name))

    edits = [
        lambda: (folder / rng.choice(NAMED)).write_text("edited"),
        lambda: (folder / rng.choice(NAMED)).chmod(0o755),
        lambda: (folder / rng.choice(SPARE)).write_text("edited"),
        lambda: (folder / rng.choice(SPARE)).unlink(),
        lambda: (folder / rng.choice(["real", "real/deep", "other"]) / "new.sh").touch(),
        lambda: (folder / "real/deep/empty").mkdir(),
        lambda: relink(*rng.choice([("file", "real/a.sh"), ("chain", "other/deep"), ("real/inner", "a.sh")])),
        ignore,
    ]
    rng.choice(edits)()


def files_by_lane(engine, root, dockerfile):
    """What the engine's image has, apart from times."""
    archive = root.with_suffix(".tar")
    command = [
        engine.name,
        "build",
        "--quiet",
        "--file",
        dockerfile,
        f"--output=type=tar,dest={archive}",
        root,
    ]
    subprocess.run(command, env=os.environ | {"DOCKER_BUILDKIT": "1"}, check=True)
    found = defaultdict(dict)
    with tarfile.open(archive) as tar:
        for member in tar:
            content = tar.extractfile(member).read() if member.isreg() or member.islnk() else member.linkname
            found[member.name.removeprefix("./").split("/")[0]][member.name] = member.mode, content
    return found


@on_engines("docker26")
def test_diff_reports_every_variant_whose_files_differ(pinwright, engine, tmp_path):
    rng = random.Random(int(os.environ.get("PINWRIGHT_TEST_SEED", "0")))
    lanes = [f"v{n}" for n in range(LANES)]
    steps = {}
    for lane in lanes:
        source = rng.choice(SOURCES)
        steps[lane] = f"COPY {lane}/{source} /{lane}/\n"
    context = f"schema: 1\nmatrix: {{app: {{cpu: {{targets: [{', '.join(lanes)}], arch: [amd64]}}}}}}\n"
    files = {f"templates/{lane}.j2": step for lane, step in steps.items()}
    files[".dockerignore"] = "".join(ignore_line(rng, lane) for lane in lanes if rng.random() < 0.4)
    new = write_project(tmp_path / "new", context, START + '{% include target ~ ".j2" %}', files)
    for lane in lanes:
        lay_out(new / lane)
    old = shutil.copytree(new, tmp_path / "old", symlinks=True)
    commit(new)
    for lane in lanes:
        edit_at_random(rng, new / lane)

    dockerfile = tmp_path / "Dockerfile"
    dockerfile.write_text(START + "".join(steps.values()))
    before, after = (files_by_lane(engine, root, dockerfile) for root in (old, new))
    differing = {lane for lane in lanes if before[lane] != after[lane]}
    assert LANES / 10 < len(differing) < LANES / 2
    for other in (old, "HEAD"):
        reported = {
            name.split("-")[1]
            for name in changed_ids(pinwright("--root", new, "diff", other, "--format=json"))
        }
        assert {lane: steps[lane] for lane in differing - reported} == {}
        assert len(reported - differing) < LANES / 10  # in doubt it reports, but not wholesale
