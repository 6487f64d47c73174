"""Finds the mistakes in a DAG that Airflow accepts without a word."""

from collections.abc import Callable, Iterable

from course_utils.diagnosis import defaults, functions, source_code, structure, templates, xcom
from course_utils.model.dag import Snapshot
from course_utils.model.finding import Finding, Findings

RULES: tuple[Callable[[Snapshot], Iterable[Finding]], ...] = (
    *structure.RULES,
    *defaults.RULES,
    *templates.RULES,
    *xcom.RULES,
    *functions.RULES,
    *source_code.RULES,
)


def examine(dag: Snapshot) -> Findings:
    """Every finding, errors first."""
    found = dict.fromkeys(finding for rule in RULES for finding in rule(dag))
    return Findings(sorted(found, key=lambda finding: finding.severity != "error"))
