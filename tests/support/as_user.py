"""`as_user.py PASSWD UID COMMAND...`: runs a command as a user who exists only in a private mount namespace."""

import os
import sys
from pathlib import Path

from course_utils.grading.confinement import _BIND, _PRIVATE, _REC, _mount

passwd, uid, *command = sys.argv[1:]
os.unshare(os.CLONE_NEWNS)
_mount("", "/", flags=_REC | _PRIVATE)
_mount(passwd, "/etc/passwd", flags=_BIND)

# This Python may be installed below a folder that is closed to other users, such as root's home.
needed = {
    path: os.open(path, os.O_PATH)
    for path in (Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2] / "course_utils")
}
links = [Path(sys.executable)]
while links[-1].is_symlink():
    links.append(links[-1].parent / links[-1].readlink())
needed |= {link.parent: os.open(link.parent, os.O_PATH) for link in links}
os.umask(0o022)
for path, descriptor in needed.items():
    for folder in reversed(path.parents):
        if folder.exists() and not folder.stat().st_mode & 0o001:
            _mount("open", folder, "tmpfs", options="mode=755")
    if not path.exists():
        path.mkdir(parents=True)
        _mount(f"/proc/self/fd/{descriptor}", path, flags=_BIND)

os.setgroups([])
os.setgid(int(uid))
os.setuid(int(uid))
os.execvp(command[0], command)
