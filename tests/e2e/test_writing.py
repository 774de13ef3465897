"""Fixed files, reports and baselines are written all at once, keep their attributes, and leave nothing behind."""

import errno
import os
import resource
import signal
import struct
import subprocess

import pytest
from test_fix_command import SAFE, mended

# Signals the process, or fills the disk, at one step of a write. It can also act as a file system without O_TMPFILE,
# or as a rival that makes the same file.
SABOTAGE = """
#include <errno.h>
#include <linux/fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails_at(const char* step) {
  if (strcmp(getenv("STEP"), step) != 0) return 0;
  if (atoi(getenv("SIGNAL")) != 0) return kill(getpid(), atoi(getenv("SIGNAL")));
  errno = ENOSPC;
  return 1;
}
int fsync(int file) {
  if (getenv("RIVAL")) fclose(fopen(getenv("RIVAL"), "w"));
  return fails_at("fsync") ? -1 : syscall(SYS_fsync, file);
}
int rename(const char* from, const char* to) {
  return fails_at("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
int open(const char* path, int flags, int mode) {
  if ((flags & O_TMPFILE) != O_TMPFILE || !getenv("NO_TMPFILE"))
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}
"""


@pytest.fixture(scope="module")
def sabotage(tmp_path_factory):
    library = tmp_path_factory.mktemp("sabotage") / "sabotage.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=SABOTAGE, text=True, check=True)
    return {"LD_PRELOAD": str(library), "STEP": "", "SIGNAL": "0"}


@pytest.fixture(params=[{}, {"NO_TMPFILE": "1"}], ids=["unnamed", "named"])
def file_system(request, sabotage):
    return sabotage | request.param


def check(folder, *arguments, env=None, prepare=None):
    def start():
        # A test that runs in the background inherits some as ignored.
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        if prepare:
            prepare()

    command = [os.environ["TORCHVET"], "check", "--no-cache", *arguments]
    return subprocess.run(command, cwd=folder, env=env, preexec_fn=start, capture_output=True, text=True, check=False)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("step", ["fsync", "rename"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_waits_for_the_file_that_is_being_written(project, file_system, step, number):
    folder = project({"a.py": SAFE, "b.py": SAFE})
    assert check(folder, "--fix", env=file_system | {"STEP": step, "SIGNAL": str(int(number))}).returncode == -number
    assert texts(folder) == {"a.py": mended(SAFE), "b.py": SAFE}


@pytest.mark.parametrize("arguments", [["--fix"], ["--write-baseline", "known.json"], ["-o", "report"]])
def test_a_kill_during_a_write_leaves_nothing(project, sabotage, arguments):
    folder = project({"a.py": SAFE, "report": "old"})
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without a name")
    assert check(folder, *arguments, env=sabotage | {"STEP": "fsync", "SIGNAL": "9"}).returncode == -9
    assert texts(folder) == {"a.py": SAFE, "report": "old"}


@pytest.mark.parametrize("arguments", [["--fix"], ["--write-baseline", "known.json"], ["-o", "report"]])
def test_a_full_disk_or_a_size_limit_leaves_nothing(project, file_system, arguments):
    folder = project({"a.py": SAFE, "report": "old"})
    full = check(folder, *arguments, env=file_system | {"STEP": "fsync"})
    assert (full.returncode, "No space left" in full.stderr) == (2, True)
    limited = check(
        folder, *arguments, env=file_system, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
    )
    assert (limited.returncode, "File too large" in limited.stderr) == (2, True)
    assert texts(folder) == {"a.py": SAFE, "report": "old"}


@pytest.mark.parametrize("flag", ["--write-baseline", "-o"])
def test_a_new_file_gets_the_permissions_of_the_umask(project, file_system, flag):
    folder = project({"a.py": SAFE})
    check(folder, flag, "new.json", env=file_system, prepare=lambda: os.umask(0o027))
    assert (folder / "new.json").stat().st_mode & 0o777 == 0o640


def test_a_report_replaces_one_that_another_run_has_just_made(project, file_system):
    folder = project({"a.py": SAFE})
    assert check(folder, "-o", "report", env=file_system | {"RIVAL": "report"}).returncode == 1
    assert texts(folder) == {"a.py": SAFE, "report": check(folder).stdout}


def acl(user):
    """The kernel's form of an ACL that also lets one user read and write."""
    entries = [(0x01, 6, -1), (0x02, 6, user), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_a_fixed_file_has_the_extended_attributes_that_it_had(project, file_system):
    folder = project({"marked.py": SAFE, "bare.py": SAFE})
    try:
        os.setxattr(folder / "marked.py", "user.origin", b"\0kept")
        os.setxattr(folder / "marked.py", "user.empty", b"")
        os.setxattr(folder / "marked.py", "system.posix_acl_access", acl(1234))
        os.setxattr(folder, "system.posix_acl_default", acl(4321))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("this file system has no extended attributes")

    def attributes():
        return {
            path.name: (path.stat().st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)})
            for path in folder.iterdir()
        }

    before = attributes()
    assert check(folder, "--fix", env=file_system).returncode == 0
    assert (texts(folder), attributes()) == (dict.fromkeys(before, mended(SAFE)), before)
