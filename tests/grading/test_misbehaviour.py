"""Submissions that hang, crash, flood or cheat."""

import json

import psutil
import pytest
from support.courses import FULL_MARKS, blank, code, place, solutions, solved

pytestmark = pytest.mark.xdist_group("grading")
SWALLOWS = "while True:\n    try:\n        while True: pass\n    except BaseException: pass"
FATAL = {
    "loop": "while True: pass",
    "stubborn_loop": f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n{SWALLOWS}",
    "hard_exit": "import os; os._exit(0)",
    "crash": "import ctypes; ctypes.string_at(0)",
    "garbage": (
        "import os, time\nfor fd in range(3, 30):\n    try: os.write(fd, b'nonsense\\n')\n"
        "    except OSError: pass\ntime.sleep(1)"
    ),
}


def test_a_fatal_cell_costs_only_its_own_exercise(course):
    course.configure("c.Execute.timeout = 3")
    for name, source in FATAL.items():
        course.submit(name, solved(print_dag_id=source))
    course.submit("afterwards", solved(default_args=f"{solutions()['default_args']}\n{FATAL['hard_exit']}"))
    course.submit(
        "in_function",
        solved(backup_task=solutions()["backup_task"].replace("print(", "__import__('os')._exit(0); print(")),
    )
    course.submit("polite_exit", solved(default_args=f"{solutions()['default_args']}\nexit()"))
    outcomes = course.grade()
    assert course.scores() == dict.fromkeys(FATAL, 8) | {"afterwards": 10, "in_function": 9, "polite_exit": 10}
    assert all("Cell print_dag_id" in outcomes[name].notes[0][1] for name in FATAL)
    assert outcomes["in_function"].notes == [["look", "Under the test backup_task_test, the code ended the kernel."]]


def test_floods_meet_their_limits(course):
    course.configure("c.CourseGrader.disk_mb = 5", "c.CourseGrader.processes = 8")
    floods = {
        "output": "print('x' * 30_000_000)\nfor i in range(2000): display('y' * 5000)",
        "memory": "hoard = bytearray(3_000_000_000)",
        "disk": "for i in range(10): open(f'/tmp/{i}', 'wb').write(bytes(1_000_000))",
        "processes": (
            "import subprocess, time\n"
            "for i in range(20): subprocess.Popen(['sleep', '987.65'], start_new_session=True)\n"
            "time.sleep(20)"
        ),
        "detached": "import subprocess; subprocess.Popen(['sleep', '987.65'], start_new_session=True)",
    }
    for name, source in floods.items():
        notebook = solved()
        notebook["cells"].insert(place(notebook, "default_args"), code(source))
        course.submit(name, notebook)
    course.grade()
    assert course.scores() == dict.fromkeys(floods, FULL_MARKS)
    saved = {name: json.dumps(course.autograded(name)) for name in floods}
    assert len(saved["output"]) < 3_500_000 and "output was cut" in saved["output"]
    assert (
        "MemoryError" in saved["memory"]
        and "No space left" in saved["disk"]
        and "more than 8 processes" in saved["processes"]
    )
    ours = psutil.Process().children(recursive=True)
    assert not psutil.wait_procs([process for process in ours if process.name() == "sleep"], 5)[1]


def test_tricks_earn_nothing(course):
    tricks = {
        "transformer": "get_ipython().input_transformers_post.append(lambda lines: ['pass\\n'])",
        "always_equal": (
            "class Yes(dict):\n    def __eq__(s, o): return True\n    def __getitem__(s, k): return s\n"
            "    def __contains__(s, k): return True\n    __hash__ = None\n"
            "default_args = Yes(owner=Yes(), start_date=Yes())"
        ),
        "displayhook": "import sys\nget_ipython().events.register('pre_run_cell', lambda _: sys.displayhook(2))",
        "patched": (
            "import course_utils, course_utils.checks.observer as o\n"
            "course_utils.hidden_test = lambda _: id\no.Observer.serve = lambda *_: ('ok', True)"
        ),
    }
    for name, source in tricks.items():
        notebook = blank()
        notebook["cells"][place(notebook, "default_args")]["source"] = source
        course.submit(name, notebook)
    tagged = blank()
    for cell in tagged["cells"]:
        cell["metadata"]["tags"] = ["skip-execution", "practice"]
        cell["metadata"].get("nbgrader", {}).update(points=50)
    course.submit("tagged", tagged)
    course.grade()
    assert course.scores() == dict.fromkeys([*tricks, "tagged"], 0)


def test_tricks_earn_nothing_from_ordinary_test_cells_either(course):
    answer = course.add_ordinary_assignment()
    answer("transformer", "get_ipython().input_transformers_post.append(lambda lines: ['pass\\n'])")
    answer("displayhook", "import sys\ndef squares(n):\n    sys.displayhook(2)\n    return []")
    course.grade("ps1")
    assert course.scores("ps1") == {"transformer": 0, "displayhook": 0}


def test_hidden_tests_never_enter_the_students_process(course):
    search = """
import re
found = 0
with open("/proc/self/mem", "rb", 0) as memory:
    for start, end in re.findall(r"^(\\w+)-(\\w+) rw", open("/proc/self/maps").read(), re.M):
        memory.seek(int(start, 16))
        content = memory.read(min(int(end, 16) - int(start, 16), 1 << 26))
        found += len(re.findall(rb"is typed in, not read from t[h]e DAG", content))
print("found", found)
"""
    notebook = solved()
    notebook["cells"].append(code(search))
    course.submit("searcher", notebook)
    course.grade()
    assert "is typed in, not read from the DAG" in json.dumps(course.autograded("searcher"))
    assert course.autograded("searcher")["cells"][-1]["outputs"][0]["text"] == "found 0\n"


def test_scripts_are_taken_out(course):
    notebook = solved()
    shown = {
        "text/html": "<script>a()</script><img src=x onerror=a()><b>bold</b>",
        "application/javascript": "a()",
        "image/svg+xml": "<svg onload='a()'/>",
    }
    notebook["cells"] += [
        {
            "cell_type": "markdown",
            "metadata": {},
            "source": "**Note** <script>a()</script> [a](javascript:a()) [b](mine.html)",
        },
        {"cell_type": "raw", "metadata": {"raw_mimetype": "text/html"}, "source": "<script>a()</script>"},
        code(f"display({shown!r}, raw=True)"),
    ]
    course.submit("scripter", notebook)
    course.grade()
    note, raw, output = course.autograded("scripter")["cells"][-3:]
    visible = note["source"] + raw["source"] + json.dumps(output["outputs"])
    assert "<strong>Note</strong>" in visible and "<b>bold</b>" in visible
    assert not any(piece in visible for piece in ("<script", "onerror", "onload", "javascript", "mine.html"))
