"""Frozen plain data about DAGs, runs and schedules. Nothing here needs Airflow."""

# Importing a module registers its records, and any of them may arrive in a message.
from course_utils.model import dag, finding, observed, run, schedule

__all__ = ["dag", "finding", "observed", "run", "schedule"]
