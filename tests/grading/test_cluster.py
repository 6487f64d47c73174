import contextlib
import shutil
import subprocess
import sys
import time

from support.browser import free_port
from support.courses import Classroom, blank, solved


def test_a_cluster_gives_the_same_marks_even_when_a_worker_dies(course, tmp_path):
    peeks = f"open({str(course.root / 'gradebook.db')!r}); print(daily_backup.dag_id)"
    for number in range(24):
        course.submit(f"s{number:02}", [solved(), blank(), solved(print_dag_id=peeks)][number % 3])
    local = Classroom(shutil.copytree(course.root, tmp_path / "local"), course.factory)
    local.grade()
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:

        def start(*arguments, cwd):
            cwd.mkdir(exist_ok=True)
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *arguments], cwd=cwd))
            stack.callback(process.kill)
            return process

        start("dask", "scheduler", "--port", str(port), *loopback, cwd=tmp_path / "scheduler")
        workers = [
            start("dask", "worker", address, "--nthreads", "1", "--no-nanny", *loopback, cwd=tmp_path / name)
            for name in "ab"
        ]
        grader = start("course_utils", "grade", "--scheduler", address, cwd=course.root)
        while len(list(course.root.glob("autograded/*"))) < 4:
            assert grader.poll() is None
            time.sleep(0.01)
        workers[0].kill()
        assert grader.wait(200) == 0
    assert course.scores() == local.scores() and set(course.scores().values()) == {10, 0, 8}
