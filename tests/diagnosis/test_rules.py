import json
import tomllib
from pathlib import Path

import pytest
from support.courses import code, run

from course_utils.student.diagnose import diagnose_paths

CASES = tomllib.loads((Path(__file__).parent / "cases.toml").read_text())
IMPORTS = """
from datetime import datetime, timedelta
from airflow.providers.standard.operators.bash import BashOperator as Bash
from airflow.providers.standard.operators.empty import EmptyOperator as Empty
from airflow.providers.standard.operators.python import BranchPythonOperator as Branch, PythonOperator as Python
from airflow.sdk import DAG, Param, TaskGroup, Variable, dag, task, task_group
"""


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    case = CASES[name]
    (path := tmp_path / "case.py").write_text(IMPORTS + case["code"])
    findings = [finding for _, finding in diagnose_paths([path], 30)]
    assert [finding.rule for finding in findings] == ([case["rule"]] if "rule" in case else [])
    assert all(case["says"] in finding.message for finding in findings)


def test_the_command_on_a_folder_where_files_hang_exit_or_cannot_be_read(tmp_path):
    old = IMPORTS + "DAG('old', schedule_interval='@daily')"
    files = {
        "hangs.py": "while True: pass",
        "exits.py": "import os; os._exit(4)",
        "old.py": old,
        "torn.ipynb": '{"cells": [',
    }
    files |= dict.fromkeys(["fine.py", "twin.py"], IMPORTS + CASES["teardown_hides_nothing"]["code"])
    cells = [code("%time x = 1"), code(IMPORTS), code("1 / 0"), code(CASES["cycle_through_a_group"]["code"])]
    for name, text in (files | {"notes.ipynb": json.dumps({"cells": cells})}).items():
        (tmp_path / name).write_text(text)
    done = run("course", "diagnose", ".", "--json", "--timeout", "6", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert all(finding.keys() == {"path", "rule", "severity", "message"} for finding in found)
    assert {(finding["path"], finding["rule"]) for finding in found} == {
        ("hangs.py", "import_stopped"),
        ("exits.py", "import_stopped"),
        ("old.py", "import_error"),
        ("old.py", "old_spelling"),
        ("torn.ipynb", "unreadable"),
        ("twin.py", "duplicate_dag_id"),
        ("notes.ipynb", "import_error"),
        ("notes.ipynb", "cycle"),
    }
