"""When a DAG will run."""

import datetime as dt

from course_utils.model.plain import record


@record
class PlannedRun:
    run_after: dt.datetime
    logical_date: dt.datetime | None
    interval: tuple[dt.datetime, dt.datetime] | None


@record
class ClockChange:
    day: dt.date
    shift: dt.timedelta
    runs: tuple[dt.datetime, ...]
    """The runs around the change."""


@record
class Schedule:
    """All times are in the schedule's own zone."""

    words: str
    cron: str | None
    timezone: str
    start_date: dt.datetime | None
    end_date: dt.datetime | None
    catchup: bool
    now: dt.datetime
    on_unpause: tuple[PlannedRun, ...]
    """The runs that are already due, and start as soon as the DAG is switched on."""
    more_on_unpause: bool
    """True if there are more of those than are listed."""
    coming: tuple[PlannedRun, ...]
    more_coming: bool
    """True if the list was cut short within its first five weeks."""
    clock_changes: tuple[ClockChange, ...]
