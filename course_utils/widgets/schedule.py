"""A schedule in words, on a calendar and as a list of runs."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from course_utils.model.schedule import Schedule
from course_utils.widgets.view import View, render

_WEEKS = 5


class ScheduleView(View):
    def __init__(self, forecast: Callable[[dict[str, Any]], Schedule]) -> None:
        """`forecast` gives the schedule with some of cron, start_date, timezone and catchup changed."""
        self.forecast = forecast
        self.schedule = forecast({})
        self._first_body = self._body(self.schedule)

    def html(self, *, live: bool) -> Markup:
        return render("schedule", schedule=self.schedule, live=live, body=self._first_body)

    def answer(self, form: dict[str, Any]) -> Markup:
        return self._body(self.forecast({name: form[name] for name in ("cron", "start_date", "timezone", "catchup")}))

    @staticmethod
    def _body(schedule: Schedule) -> Markup:
        days: dict[dt.date, list[dt.datetime]] = defaultdict(list)
        for run in schedule.coming:
            days[run.run_after.date()].append(run.run_after)
        weeks = []
        if days:
            first, last = min(days), max(days)
            # A list that is full may lack some of its last day's runs, and says nothing of the days after.
            unknown_from = last + dt.timedelta(days=len(days) == 1) if schedule.more_coming else dt.date.max
            monday = first - dt.timedelta(days=first.weekday())
            dates = [monday + dt.timedelta(days=offset) for offset in range(7 * _WEEKS)]
            weeks = [
                [(date, days.get(date, []) if date < unknown_from else None) for date in dates[start : start + 7]]
                for start in range(0, len(dates), 7)
                if dates[start] <= last
            ]
        return render("forecast", schedule=schedule, weeks=weeks)

    def text(self) -> str:
        schedule = self.schedule
        due = f"{len(schedule.on_unpause)}{'+' * schedule.more_on_unpause}"
        coming = ", ".join(f"{run.run_after:%Y-%m-%d %H:%M}" for run in schedule.coming[:3]) or "none"
        return f"{schedule.words} ({schedule.timezone}). Runs that start on unpause: {due}. Coming runs: {coming}."
