"""Airflow 2 spellings, as Ruff's AIR rules know them."""

import functools
import json

from course_utils.model.finding import Finding
from course_utils.ruff_tool import ruff

_REMOVED = ("AIR301", "AIR302", "AIR303")
_MOVED = ("AIR311", "AIR312")


@functools.lru_cache(maxsize=64)
def old_spellings(text: str) -> tuple[Finding, ...]:
    options = ("--preview", "--select", ",".join(_REMOVED + _MOVED), "--output-format", "json")
    found: dict[str, Finding] = {}
    for item in json.loads(ruff("check", *options, text=text) or "[]") if "airflow" in text else ():
        # Airflow itself keeps `from airflow import DAG`, without a warning.
        if item["code"] in _REMOVED + _MOVED and not item["message"].startswith("`airflow.DAG`"):
            problem = item["message"].rstrip(".;")
            if item["code"] in _MOVED:
                problem = f"{problem.partition(' is ')[0]} is an Airflow 2 spelling that will stop working"
            advice = (item["fix"] or {}).get("message") or "See Airflow's guide to upgrading to version 3"
            found.setdefault(
                item["message"],
                Finding(
                    "old_spelling",
                    "error" if item["code"] in _REMOVED else "warning",
                    f"Line {item['location']['row']}: {problem}.",
                    f"{advice.rstrip('.')}.",
                ),
            )
    return tuple(found.values())
