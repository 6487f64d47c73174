"""What diagnosis reports."""

from typing import Literal

from course_utils.model.plain import record

type Severity = Literal["error", "warning"]


@record
class Finding:
    rule: str
    severity: Severity
    """An error stops the DAG from loading or a task from running. A warning lets it do the wrong thing."""
    problem: str
    fix: str
    task_id: str | None = None

    @property
    def message(self) -> str:
        return f"{self.problem} {self.fix}".strip()


class Findings(list[Finding]):
    """A list that a notebook shows as advice."""

    def __str__(self) -> str:
        return "\n".join(f"{found.severity}: {found.message}" for found in self) or "No problems found."
