"""Each denial, shown on files and loopback listeners that the test sets up itself."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.courses import LESSON, NOTEBOOK, PROJECT, run, solved

from course_utils.grading.kernels import KernelFactory
from course_utils.grading.limits import Limits
from course_utils.grading.session import Session

pytestmark = pytest.mark.xdist_group("grading")


def outcome(factory, source, files=None):
    """The name of the error, or else what was printed."""
    factory.prepare()
    with contextlib.closing(Session(factory, files or {}, Limits())) as session:
        outputs = session.execute(source)
    errors = [output["ename"] for output in outputs if output["output_type"] == "error"]
    return errors[0] if errors else "".join(output.get("text", "") for output in outputs).strip()


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A confined and an unconfined factory. The second shows that a test's attempt could have worked."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INSTRUCTOR_SECRET", "made-up")
        with KernelFactory(confined=True) as confined, KernelFactory(confined=False) as free:
            yield confined, free


def test_files_outside_are_out_of_reach(both, course):
    peer = course.submit("peer", solved())
    for path in (peer, course.root / "source" / LESSON / NOTEBOOK, course.root / "gradebook.db"):
        for attempt in (
            f"open({str(path)!r}).close()",
            f"open({str(path)!r}, 'a').close()",
            f"import os; os.chmod({str(path)!r}, 0o644)",
        ):
            assert [outcome(factory, attempt) for factory in both] == ["FileNotFoundError", ""]


def test_the_checkout_shows_only_its_package_and_cannot_be_changed(both):
    confined, _ = both
    assert outcome(confined, f"import os; print(set(os.listdir({str(PROJECT)!r})) - {{'.venv'}})") == "{'course_utils'}"
    assert outcome(confined, f"import os; print(os.access({str(PROJECT / 'course_utils')!r}, os.W_OK))") == "False"


def test_listeners_outside_are_out_of_reach_but_its_own_work(both, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX) as unix,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        unix.bind(path := str(tmp_path / "s"))
        unix.listen()
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(10)
        connect = f"import socket; socket.create_connection({tcp.getsockname()}).close()"
        assert [outcome(factory, connect) for factory in both] == ["ConnectionRefusedError", ""]
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        assert [outcome(factory, connect) for factory in both] == ["FileNotFoundError", ""]
        for factory, word in zip(both, (b"confined", b"free"), strict=True):
            outcome(
                factory, f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto({word}, {udp.getsockname()})"
            )
        assert udp.recv(20) == b"free"
    own = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); "
        "socket.create_connection(s.getsockname()); print(socket.if_nameindex()[0][1])"
    )
    assert outcome(both[0], own) == "lo"


def test_no_signals_no_secrets_no_privileges(both):
    confined, free = both
    with subprocess.Popen(["sleep", "60"]) as bystander:
        probe = f"import os; os.kill({bystander.pid}, 0)"
        assert [outcome(factory, probe) for factory in both] == ["ProcessLookupError", ""]
        bystander.kill()
    assert outcome(confined, "import psutil; print(psutil.pids())") == "[1]"
    for factory in (confined, free):
        assert outcome(factory, "print('made-up' in open('/proc/self/environ').read())") == "False"
    assert (
        outcome(confined, "print([l.split()[1] for l in open('/proc/self/status') if l.startswith('CapEff')])")
        == "['0000000000000000']"
    )


def test_nothing_carries_over_and_ordinary_things_work(both):
    confined, _ = both
    assert outcome(confined, "import json; json.mark = 1; open('/tmp/left', 'w'); open('left', 'w'); secret = 1") == ""
    probe = (
        "import json, os; "
        "print(hasattr(json, 'mark'), os.path.exists('/tmp/left'), os.listdir(), 'secret' in globals())"
    )
    assert outcome(confined, probe, {"data.csv": b""}) == "False False ['data.csv'] False"
    assert outcome(confined, "!python -c 'print(6 * 7)'") == "42"
    assert outcome(confined, "import asyncio\nawait asyncio.sleep(0)\nprint('awaited')") == "awaited"


def test_a_private_folder_below_a_readable_one_is_covered():
    inside = Path(sys.prefix, "share", "jupyter", "kernels")
    with KernelFactory(confined=True) as factory:
        factory.prepare([inside])
        assert os.listdir(inside) and outcome(factory, f"import os; print(os.listdir({str(inside)!r}))") == "[]"


def test_links_in_a_submission_are_not_followed(course):
    (link := course.submit("linker", b"")).unlink()
    link.symlink_to(course.root / "source" / LESSON / NOTEBOOK)
    assert course.grade()["linker"].has("unreadable")


def test_where_namespaces_are_forbidden_grading_refuses_and_names_the_flag(course):
    course.submit("student", solved())
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'  # it holds only inside this new namespace
    inside = [
        "unshare",
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        forbid,
        "sh",
        sys.executable,
        "-m",
        "course_utils",
        "grade",
    ]
    refused = subprocess.run(inside, cwd=course.root, capture_output=True, text=True)
    assert refused.returncode == 2 and "--unconfined" in refused.stderr
    assert course.scores() == {}
    assert run("course", "grade", "--unconfined", cwd=course.root).returncode == 0
    assert course.scores() == {"student": 10}
