"""Linux namespaces, Landlock and rlimits around students' code.

The parent of all kernels moves into an empty root that holds only Python and the system's programs,
read-only. Each kernel then gets its own processes, network and scratch disk, and gives up the
privileges that were needed to arrange that.
"""

import ctypes
import fcntl
import os
import platform
import resource
import select
import signal
import site
import socket
import struct
import sys
from pathlib import Path

from course_utils import forked
from course_utils.grading.limits import MB, Limits

SCRATCH = Path("/scratch")
_USER = 1000
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_ETC = ("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release", "ssl/certs", "timezone")
_DEVICES = ("null", "zero", "full", "random", "urandom")
_SHARED_TEMP = ("/tmp", "/var/tmp", "/dev/shm")
_RDONLY, _NOSUID, _NODEV, _NOEXEC, _BIND, _REC, _PRIVATE = 1, 2, 4, 8, 1 << 12, 1 << 14, 1 << 18
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "riscv64": 41, "ppc64le": 203, "s390x": 217}
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _DETACH = 442, -100, 0x8000, 2

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, doing: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{doing}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    done = _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())
    _check(done, f"mounting {target}")


def _bind(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        target.mkdir() if source.is_dir() else target.touch()
    _mount(source, target, flags=_BIND | _REC)


def _make_read_only(path: Path) -> None:
    attributes = struct.pack("QQQQ", _RDONLY | _NOSUID, 0, 0, 0)
    size = ctypes.c_size_t(len(attributes))
    _check(_libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, bytes(path), _AT_RECURSIVE, attributes, size), "mount_setattr")


def _become_user(others: int = 0) -> None:
    uid, gid = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER | others)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{_USER} {uid} 1"), ("gid_map", f"{_USER} {gid} 1")):
        Path("/proc/self", name).write_text(text)


def _python_paths() -> list[Path]:
    """Python's own parts, one by one: an environment's folder can also be the course's."""
    parts = ("bin", "lib", "lib64", "share", "ssl", "pyvenv.cfg")
    found = [Path(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in parts]
    found += [
        Path(__file__).parents[1],
        *([Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []),
    ]
    return [path for path in found if path.exists()]


class Jail:
    def __init__(self, lifeline: socket.socket) -> None:
        """Enter the shared root. Only a forked child returns, as process 1; it ends when `lifeline` is hung up."""
        from py_landlock import get_abi_version

        get_abi_version()
        self.needed = sorted({form for path in _python_paths() for form in (path, path.resolve())})
        _become_user(os.CLONE_NEWNS | os.CLONE_NEWPID | os.CLONE_NEWNET | os.CLONE_NEWIPC)
        if child := os.fork():
            (hangups := select.poll()).register(lifeline, select.POLLHUP)
            while not os.waitpid(child, os.WNOHANG)[0] and not hangups.poll(500):
                pass
            os.killpg(0, signal.SIGKILL)
        self._build_root(Path.cwd())
        self._pid_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)

    def _build_root(self, root: Path) -> None:
        def inside(path: str | Path) -> Path:
            return root / str(path).lstrip("/")

        _mount("", "/", flags=_REC | _PRIVATE)
        _mount("root", root, "tmpfs")
        wanted = [
            *map(Path, _SYSTEM),
            *(Path("/etc", name) for name in _ETC),
            *(Path("/dev", name) for name in _DEVICES),
        ]
        for path in (*wanted, *self.needed):
            if path.exists() and not os.path.lexists(inside(path)):
                _bind(path, inside(path))
        step = Path(sys.executable)  # an environment's python is a chain of links, some of them elsewhere
        while step.is_symlink():
            if not os.path.lexists(inside(step := Path(os.path.normpath(step.parent / step.readlink())))):
                inside(step).parent.mkdir(parents=True, exist_ok=True)
                inside(step).symlink_to(step.resolve())
        for folder in (*_SHARED_TEMP, "/proc", "/dev/pts", SCRATCH):
            inside(folder).mkdir(parents=True, exist_ok=True)
        links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
        for name, target in links.items():
            inside(f"/dev/{name}").symlink_to(target)
        inside("/etc/passwd").write_text(f"student:x:{_USER}:{_USER}::{SCRATCH}/home:/bin/sh\n")
        inside("/etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        _make_read_only(root)
        _mount("proc", inside("/proc"), "proc", _NOSUID | _NODEV | _NOEXEC)
        _mount("scratch", inside(SCRATCH), "tmpfs")
        os.chdir(root)
        _check(_libc.syscall(_PIVOT_ROOT[platform.machine()], b".", b"."), "pivot_root")
        _check(_libc.umount2(b".", _DETACH), "leaving the old root")
        os.chdir("/")

    def hide(self, path: Path) -> None:
        """Cover a private path that happens to lie below something readable, such as /usr."""
        if not path.exists() or path in self.needed or str(path) in (*_SYSTEM, *_SHARED_TEMP, "/"):
            return
        if any(needed.is_relative_to(path) for needed in self.needed):
            for child in path.iterdir():
                self.hide(child)
        elif path.is_dir() and not path.is_symlink():
            _mount("hidden", path, "tmpfs", _RDONLY)
        elif not path.is_symlink():
            _mount("/dev/null", path, flags=_BIND)

    def fork(self) -> int:
        """Fork a child that is process 1 of a new namespace: when it ends, so does all that it started."""
        os.unshare(os.CLONE_NEWPID)
        if pid := forked.fork():
            os.setns(self._pid_namespace, os.CLONE_NEWPID)
        else:
            os.close(self._pid_namespace)
        return pid

    def lock_in(self, limits: Limits) -> None:
        """Called by the child, before any of the student's code."""
        from py_landlock import AccessFs, Landlock

        os.unshare(os.CLONE_NEWNS | os.CLONE_NEWNET | os.CLONE_NEWIPC)
        _mount("proc", "/proc", "proc", _NOSUID | _NODEV | _NOEXEC)
        _mount("terminals", "/dev/pts", "devpts", options="newinstance,ptmxmode=0666,max=16")
        _mount("scratch", SCRATCH, "tmpfs", _NOSUID | _NODEV, f"size={limits.disk_mb * MB},nr_inodes=20000")
        for shared in map(Path, _SHARED_TEMP):
            (own := SCRATCH / f".{str(shared).replace('/', '_')}").mkdir()
            for path in (path for path in self.needed if path.is_relative_to(shared)):
                _bind(path, own / path.relative_to(shared))
            _mount(own, shared, flags=_BIND | _REC)
        with socket.socket() as control:  # bring up loopback, for the practice servers
            fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))
        # A user namespace of its own has no say over the mounts and network above, and counts its processes apart.
        _become_user()
        _check(_libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "dropping capabilities")
        resource.setrlimit(resource.RLIMIT_NPROC, (limits.processes * 4, limits.processes * 4))  # it counts threads
        everything = AccessFs(sum(AccessFs)) & ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)
        rules = Landlock(strict=False).allow_all_network().allow_read("/").allow_execute("/")
        rules.add_path_rule(SCRATCH, *_SHARED_TEMP, "/dev", access=everything).apply()


def limit_resources(limits: Limits) -> None:
    """The limits that need no namespace, and so hold for unconfined kernels too."""
    wanted = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: limits.disk_mb * MB}
    if sys.platform == "linux":
        wanted[resource.RLIMIT_DATA] = limits.memory_mb * MB
    for kind, size in wanted.items():
        resource.setrlimit(kind, (size, size))
