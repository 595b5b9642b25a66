"""A lock vouches for its content, and commands that write do not lose each other's work."""

import re
import subprocess
import sys

import pytest
from support.findings import findings_of, only
from support.locking import ARM, DEV, LOCKED, RUNTIME, locking

from pinwright.common.exclusive import exclusive
from pinwright.project import Project

SEAL = re.compile(r"# content: .*\n")
SEEN_WITHOUT_A_SEAL = {
    "another pinned version": lambda text: text.replace("transformers==5.1", "transformers==5.2"),
    "emptied": lambda text: text.partition("# layer:")[0],
    "cut between packages": lambda text: text.partition("vllm==")[0],
    "cut in a name": lambda text: text.partition("llm==")[0],
    "cut in the header": lambda text: text.partition("# variant:")[0],
    "cut in a hash": lambda text: text[:-9],
    "a hash removed": lambda text: re.sub(r" +--hash=.*\n", "", text, count=1),
}
SEEN_BY_THE_SEAL = {
    "another version of a dependency": lambda text: text.replace("nixl==1.0.0", "nixl==0.9"),
    "a dependency removed": lambda text: re.sub(r"nixl==.*\n.*\n", "", text),
    "a package above the layers": lambda text: text.replace("# layer: heavy", "neon==1\n# layer: heavy"),
    "another hash": lambda text: re.sub(r"(?<=--hash=sha256:)\w+", "0" * 64, text, count=1),
}


@pytest.fixture
def run(pinwright, tmp_path, index):
    run = locking(pinwright, tmp_path, index.add("nixl", "0.9"))
    assert run("lock", RUNTIME, DEV).exit_code == 0
    return run


@pytest.mark.parametrize(
    ("damage", "is_sealed"),
    [
        *(pytest.param(damage, False, id=f"older, {name}") for name, damage in SEEN_WITHOUT_A_SEAL.items()),
        *(
            pytest.param(each, True, id=name)
            for name, each in (SEEN_WITHOUT_A_SEAL | SEEN_BY_THE_SEAL).items()
        ),
    ],
)
def test_a_changed_lock_fails_and_is_repaired(run, damage, is_sealed):
    lock = run.lock()
    lock.path.write_text(damage(lock.text if is_sealed else SEAL.sub("", lock.text)))
    assert only(run("lock", "--check"), "error", "lock-edited")
    assert run("lock", RUNTIME, DEV).exit_code == 0
    assert lock.path.read_text() == lock.text


def test_check_and_build_refuse_it_too_and_a_repair_moves_nothing_else(run, index):
    lock = run.lock()
    index.add("torch", "2.1")
    lock.path.write_text(lock.text.replace("nixl==1.0.0", "nixl==0.9"))
    for command in (["check"], ["build", DEV, "--dry-run"], ["build", DEV, "--dry-run", "--set=vllm_ref=2"]):
        assert only(run(*command), "error", "lock-edited")
    run("lock")
    assert run.lock().versions == LOCKED


def test_a_merge_conflict_names_its_line_and_an_empty_file_itself(run):
    lock = run.lock()
    line = lock.text.splitlines().index("# layer: stable") + 1
    for text, place in ((lock.text.replace("# layer: stable", "<<<<<<< HEAD"), line), ("", 1)):
        lock.path.write_text(text)
        result = run("lock", "--check")
        assert (result.exit_code, f"{lock.path}:{place}: " in result.stderr) == (2, True)
        assert run("lock").exit_code == 0
        assert lock.path.read_text() == lock.text


def test_a_lock_without_a_seal_stays_valid_and_gets_one_only_by_resolving(run):
    lock = run.lock()
    lock.path.write_text(older := SEAL.sub("", lock.text))
    assert findings_of(run("lock", "--check", RUNTIME)) == []
    run("lock")
    assert lock.path.read_text() == older
    run("lock", "--refresh")
    assert lock.path.read_text() == lock.text


def test_commands_that_write_wait_for_each_other(run, index):
    index.add("vllm", "1.1", "transformers")
    commands = [
        ["lock", ARM],
        ["bump", "transformers", "5.2", "--only", DEV],
        ["bump", "vllm", "1.1", "--only", RUNTIME],
    ]
    with exclusive(run.root):
        start = [sys.executable, "-m", "pinwright", "--root", run.root]
        waiting = [subprocess.Popen([*start, *each], stderr=subprocess.PIPE, text=True) for each in commands]
        assert all("Waiting for another" in process.stderr.readline() for process in waiting)
    for process in waiting:
        _, said = process.communicate()
        assert process.returncode == 0, said
    locks = Project(run.root).locks
    assert (locks[DEV].versions["transformers"], locks[RUNTIME].versions["vllm"]) == ("5.2", "1.1")
    assert findings_of(run("lock", "--check", RUNTIME, DEV, ARM)) == []
