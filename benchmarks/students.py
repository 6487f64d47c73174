"""What a student waits for."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pygraphviz
from support.browser import course_lab
from support.courses import NOTEBOOK, PROJECT, solved

import course_utils
from benchmarks import shapes
from benchmarks.timing import Table, command, seconds, shown

THREE_TASKS = """
from airflow.sdk import DAG, task
with DAG("three") as three:
    @task
    def step(number=0):
        return number + 1
    step(step(step()))
"""


def _in_new_process(setup: str, timed: str) -> float:
    script = f"{setup}\nimport time\nstart = time.perf_counter()\n{timed}\nprint(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", script]).split()[-1]) for _ in range(3))


def runs(folder: Path) -> Table:
    from course_utils.dags import engine

    yield "What", "Time", "Beside", "Ratio"
    engine.install_home_database()
    (folder / "three.py").write_text(THREE_TASKS)
    theirs = command("airflow", "dags", "test", "three", "-f", folder / "three.py", cwd=folder, repeats=3)
    beside = f"`airflow dags test`: {shown(theirs)}"
    first = _in_new_process(
        f"from course_utils import run_dag\n{THREE_TASKS}", "assert run_dag(three).state == 'success'"
    )
    yield "First `run_dag` in a kernel, 3 tasks", shown(first), beside, f"{theirs / first:.1f}× faster"
    exec(THREE_TASKS, scope := {})
    course_utils.run_dag(scope["three"])
    repeat = seconds(lambda: course_utils.run_dag(scope["three"]), 9)
    yield "Repeat run", shown(repeat), beside, f"{theirs / repeat:.1f}× faster"
    ours, airflow = (_in_new_process("", f"import {name}") for name in ("course_utils", "airflow.sdk.definitions.dag"))
    yield "`import course_utils`", shown(ours), f"importing Airflow: {shown(airflow)}", f"adds {ours / airflow:.0%}"
    names = _in_new_process("from airflow.sdk import DAG", "from course_utils import run_dag, show_graph")
    yield "`from course_utils import run_dag, show_graph`", shown(names), "the same", f"adds {names / airflow:.0%}"
    process, tiny = psutil.Process(), shapes.build("chain", 1)
    before = process.memory_info().rss, process.num_fds()
    taken = seconds(lambda: [course_utils.run_dag(tiny).state for _ in range(200)])
    growth = (
        f"memory {(process.memory_info().rss - before[0]) / 1e6:+.1f} MB, descriptors {process.num_fds() - before[1]:+}"
    )
    yield "200 runs of one task", shown(taken), growth, ""
    long = shapes.build("chain", 100)
    yield "A run of 100 tasks", shown(seconds(lambda: course_utils.run_dag(long))), "", ""


def _airflows_own_picture(dag: object) -> None:
    from airflow.serialization.serialized_objects import DagSerialization

    DagSerialization.to_dict(dag)
    picture = pygraphviz.AGraph(directed=True, rankdir="LR")

    def add(group: object, parent: pygraphviz.AGraph) -> None:
        for name, child in group.children.items():
            if hasattr(child, "children"):
                add(child, parent.add_subgraph(name=f"cluster_{name}", label=child.label))
            else:
                parent.add_node(name, label=child.label, shape="box")

    add(dag.task_group, picture)
    picture.add_edges_from((task.task_id, child) for task in dag.tasks for child in task.downstream_task_ids)
    picture.draw(format="svg", prog="dot")


def widgets(_: Path) -> Table:
    yield "DAG", "`snapshot`", "`diagnose`", "`show_graph`", "`show_defaults`", "`show_schedule`", "Budget"

    def appear(show: object, dag: object) -> None:
        view = show(dag)
        assert view._repr_html_() and view.text()
        view.widget.close()

    for size in (3, 100, 1_000):
        for shape in shapes.SHAPES:
            dag, repeats = shapes.build(shape, size), 3 if size > 100 else 7
            times = [
                seconds(lambda f=f, dag=dag: f(dag), repeats) for f in (course_utils.snapshot, course_utils.diagnose)
            ]
            for show in (course_utils.show_graph, course_utils.show_defaults, course_utils.show_schedule):
                times.append(seconds(lambda show=show, dag=dag: appear(show, dag), repeats))
            yield (
                f"{shape} of {size:,}",
                *map(shown, times),
                shown(2 * seconds(lambda dag=dag: _airflows_own_picture(dag), repeats)),
            )


def commands(folder: Path) -> Table:
    from airflow import example_dags

    from benchmarks.classes import new_course

    yield "Command", "Time"
    (folder / NOTEBOOK).write_text(json.dumps(solved()))
    (folder / "three.py").write_text(THREE_TASKS)
    root = new_course(folder / "course", "01_daily_backup", []).root
    for label, arguments in {
        "--help": ["--help"],
        "check (lesson 1)": ["check", folder / NOTEBOOK],
        "diagnose (one file)": ["diagnose", folder / "three.py"],
        "doctor": ["doctor"],
        "release (one lesson)": ["release"],
        "new": ["new", "11_sample"],
        "verify (that new lesson)": ["verify", "11_sample"],
    }.items():
        yield (
            f"`course {label}`".replace(" (", "` (").replace(")`", ")"),
            shown(command("course", *arguments, cwd=root)),
        )
    line = [sys.executable, "-m", "course_utils", "diagnose", examples := example_dags.__path__[0]]
    files = len(list(Path(examples).rglob("*.py")))
    yield (
        f"`course diagnose` ({files} files)",
        shown(seconds(lambda: subprocess.run(line, capture_output=True, cwd=PROJECT))),
    )
    setup = "import IPython\nshell = IPython.InteractiveShell.instance()\nimport course_utils\n"
    setup += f"shell.run_cell({THREE_TASKS!r}, store_history=True)"
    saving = f"course_utils.save_dag(shell.user_ns['three'], {str(folder / 'dags')!r})"
    yield "`save_dag`", shown(_in_new_process(setup, saving))
    with contextlib.ExitStack() as stack:
        yield (
            "`course lab`, until it listens",
            shown(seconds(lambda: stack.enter_context(course_lab(folder / "workbook")))),
        )
    line = [sys.executable, "-m", "course_utils", "airflow", folder / "workbook"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=os.environ) as services:
        yield (
            "`course airflow`, until healthy",
            shown(seconds(lambda: next(text for text in services.stdout if "ready" in text))),
        )
        services.terminate()
