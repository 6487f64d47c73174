import argparse
import os
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory(prefix="course-benchmarks-") as scratch:
    os.environ["COURSE_AIRFLOW_HOME"] = f"{scratch}/home"
    from benchmarks import browser, classes, students

    BENCHMARKS = {
        "grading": classes.grading,
        "bare": classes.bare,
        "lessons": classes.lessons,
        "scale": classes.scale,
        "runs": students.runs,
        "widgets": students.widgets,
        "commands": students.commands,
        "clicks": browser.clicks,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", choices=list(BENCHMARKS))
    parser.add_argument("--full", action="store_true", help="give nbgrader every submission, not a sample (hours)")
    options = parser.parse_args()
    classes.full = options.full
    for name in options.names or BENCHMARKS:
        (folder := Path(scratch, name)).mkdir()
        print(f"\n## {name}\n")
        for number, row in enumerate(BENCHMARKS[name](folder)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not number:
                print("|---" * len(row) + "|")
