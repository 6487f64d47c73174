"""Asks Airflow's own timetables when a DAG will run."""

import contextlib
import datetime as dt
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock
from zoneinfo import ZoneInfo

import pendulum
from airflow.sdk import DAG
from airflow.sdk.definitions.dag import _create_timetable
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import TimeRestriction

from course_utils.dags.snapshot import require_dag, snapshot
from course_utils.dags.values import plain_moment, read_date
from course_utils.errors import CourseError
from course_utils.model.schedule import ClockChange, PlannedRun, Schedule

MAX_DUE = 2_000
MAX_COMING = 340
MIN_COMING = 8
HORIZON = dt.timedelta(days=35)


@dataclass(frozen=True)
class Plan:
    """All that decides a DAG's run times. Dates without a zone are in `timezone`."""

    schedule: Any
    timezone: str = "UTC"
    start_date: dt.datetime | None = None
    end_date: dt.datetime | None = None
    catchup: bool = False
    assets: str = ""

    @property
    def cron(self) -> str | None:
        return self.schedule if isinstance(self.schedule, str) else getattr(self.schedule, "expression", None)

    def edited(
        self,
        cron: str | None = None,
        start_date: dt.date | str | None = None,
        timezone: str | None = None,
        catchup: bool | None = None,
    ) -> Plan:
        """The same plan with some parts changed. A new zone keeps the dates' clock times."""
        zone = _zone_name(timezone) if timezone else self.timezone
        plan = replace(self, timezone=zone, catchup=self.catchup if catchup is None else catchup)
        if zone != self.timezone:
            start, end = (self._local(date) for date in (self.start_date, self.end_date))
            plan = replace(plan, start_date=start, end_date=end)
        if start_date is not None and start_date != f"{self._local(self.start_date) or ''}"[:10]:
            plan = replace(plan, start_date=read_date(start_date) if start_date else None)
        if (cron := cron or self.cron) and (cron != self.cron or zone != self.timezone):
            keeps_kind = self.cron and not isinstance(self.schedule, str)
            extra = {"interval": self.schedule.interval} if hasattr(self.schedule, "interval") and keeps_kind else {}
            plan = replace(plan, schedule=type(self.schedule)(cron, timezone=zone, **extra) if keeps_kind else cron)
        return plan

    def _local(self, date: dt.datetime | None) -> dt.datetime | None:
        return date.astimezone(_zone(self.timezone)).replace(tzinfo=None) if date and date.tzinfo else date


def plan_of(subject: Any) -> Plan:
    """The plan of a DAG, or of a bare cron string or timedelta."""
    if isinstance(subject, str | dt.timedelta):
        return Plan(subject)
    dag: DAG = require_dag(subject)
    starts = [date for date in (dag.start_date, *(task.start_date for task in dag.tasks)) if date]
    ends = [task.end_date for task in dag.tasks]
    end = max(filter(None, [*ends, dag.end_date]), default=None) if all(ends) else dag.end_date
    schedule = dag.schedule if isinstance(dag.schedule, str | dt.timedelta) else dag.timetable
    zone = getattr(dag.timetable, "timezone", None) or dag.timezone
    assets = snapshot(dag).asset_condition if getattr(dag.timetable, "asset_condition", None) else ""
    return Plan(schedule, getattr(zone, "name", None) or str(zone), min(starts, default=None), end, dag.catchup, assets)


def forecast(plan: Plan, now: dt.datetime | None = None) -> Schedule:
    """What a scheduler would do if the DAG were unpaused at `now`."""
    clock = _Clock(plan, pendulum.instance(now or dt.datetime.now(dt.UTC)))
    if plan.catchup and not plan.start_date:
        raise CourseError("Catching up needs a start date.")
    with clock.stopped():
        runs = clock.runs(clock.start, plan.catchup)
        due = []
        for run in itertools.islice(runs, MAX_DUE + 1):
            if run.run_after > clock.now:
                runs = itertools.chain([run], runs)
                break
            due.append(run)
        if len(due) > MAX_DUE:
            runs = (run for run in clock.runs_near(clock.now) if run.run_after > clock.now)
        coming = list(itertools.islice(runs, MIN_COMING))
        soon = itertools.takewhile(lambda run: run.run_after < coming[0].run_after + HORIZON, runs)
        coming += itertools.islice(soon, MAX_COMING - MIN_COMING)
        changes = tuple(clock.changes(coming[0].run_after)) if coming else ()
    return Schedule(
        clock.words(),
        plan.cron,
        plan.timezone,
        clock.start and clock.local(clock.start),
        clock.end and clock.local(clock.end),
        plan.catchup,
        clock.local(clock.now),
        tuple(due[:MAX_DUE]),
        len(due) > MAX_DUE,
        tuple(coming),
        len(coming) == MAX_COMING,
        changes,
    )


def _zone_name(name: str) -> str:
    known = {zone.lower(): zone for zone in pendulum.timezones()}
    if (found := known.get(name.strip().lower().replace(" ", "_"))) is None:
        raise CourseError(f"{name!r} is not a time zone. Use a name such as 'UTC' or 'Europe/Berlin'.")
    return found


def _zone(name: str) -> dt.tzinfo:
    return dt.datetime.strptime(name, "%z").tzinfo or dt.UTC if name[0] in "+-" else ZoneInfo(name)


class _Clock:
    def __init__(self, plan: Plan, now: pendulum.DateTime) -> None:
        self.plan = plan
        self.now = now
        self.zone = _zone(plan.timezone)
        self.start: Any
        self.end: Any
        self.start, self.end = (
            date and pendulum.instance(date if date.tzinfo else date.replace(tzinfo=self.zone)).in_timezone("UTC")
            for date in (plan.start_date, plan.end_date)
        )
        bare = isinstance(plan.schedule, str | dt.timedelta)
        try:
            zone = pendulum.instance(dt.datetime.now(self.zone)).timezone
            timetable = _create_timetable(plan.schedule, zone or pendulum.UTC) if bare else plan.schedule
            timetable.validate()
            self.timetable = coerce_to_core_timetable(timetable)
        except Exception as error:
            hint = " A cron string has five parts: minute, hour, day of month, month, day of week." if plan.cron else ""
            raise CourseError(
                f"Airflow cannot use the schedule {plan.cron or plan.schedule!r}: {error}{hint}"
            ) from None

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Timetables read the clock themselves."""
        with contextlib.ExitStack() as patches:
            for name in ("timetables.trigger", "timetables.interval", "_shared.timezones.timezone"):
                if module := sys.modules.get(f"airflow.{name}"):
                    patches.enter_context(mock.patch.object(module, "utcnow", lambda: self.now.in_timezone("UTC")))
            yield

    def local(self, moment: dt.datetime) -> dt.datetime:
        return plain_moment(moment).astimezone(self.zone)

    def runs(self, start: Any, catchup: bool) -> Iterator[PlannedRun]:
        restriction = TimeRestriction(start, self.end, catchup)
        info = None
        while info := self._next(info, restriction):
            interval = info.data_interval and (self.local(info.data_interval.start), self.local(info.data_interval.end))
            yield PlannedRun(self.local(info.run_after), interval and interval[0], interval)

    def _next(self, last: Any, restriction: TimeRestriction) -> Any:
        try:
            info = self.timetable.next_dagrun_info_v2(last_dagrun_info=last, restriction=restriction)
        except ValueError as error:
            raise CourseError(f"The schedule {self.plan.cron!r} never comes round: {error}") from None
        # @continuous answers "now" for ever.
        return info if info and (last is None or info.run_after > last.run_after) else None

    def runs_near(self, moment: dt.datetime, anchor: dt.datetime | None = None) -> Iterator[PlannedRun]:
        """The runs from just before `moment` on, without walking all the way there."""
        moment = pendulum.instance(moment).in_timezone("UTC")
        step = getattr(self.plan.schedule, "delta", self.plan.schedule)
        if isinstance(step, dt.timedelta):
            origin = plain_moment(anchor or self.start or moment).astimezone(dt.UTC)
            return self.runs(pendulum.instance(origin + ((plain_moment(moment) - origin) // step - 1) * step), True)
        for hours in (0.05, 2, 49, 24 * 15, 24 * 63):
            start = moment - dt.timedelta(hours=hours)
            first = next(self.runs(start, True), None)
            if first and first.run_after < moment:
                break
        return self.runs(start, True)

    def changes(self, first_run: dt.datetime) -> Iterator[ClockChange]:
        def offset(moment: dt.datetime) -> dt.timedelta:
            return moment.astimezone(self.zone).utcoffset() or dt.timedelta()

        if self.plan.timezone == "UTC":
            return
        day = first_run.astimezone(dt.UTC).replace(minute=0, second=0, microsecond=0)
        for _ in range(366):
            day, before = day + dt.timedelta(days=1), day
            if shift := offset(day) - offset(before):
                halves = (before + dt.timedelta(minutes=30 * count) for count in range(49))
                moment = next(half for half in halves if offset(half) != offset(before))
                near = [run.run_after for run in itertools.islice(self.runs_near(moment, first_run), 130)]
                later = [time for time in near if time >= moment][:2]
                if later:
                    earlier = [time for time in near if time < moment][-2:]
                    yield ClockChange(moment.astimezone(self.zone).date(), shift, (*earlier, *later))

    def words(self) -> str:
        step = getattr(self.plan.schedule, "delta", self.plan.schedule)
        if isinstance(step, dt.timedelta):
            return f"Every {pendulum.duration(seconds=step.total_seconds()).in_words()}"
        if self.plan.assets and not self.timetable.periodic:
            return f"Whenever {self.plan.assets} is updated"
        return str(self.timetable.description or self.timetable.summary)
