from datetime import UTC, datetime, timedelta

import pendulum
import pytest
from airflow.sdk import DAG, Asset, CronDataIntervalTimetable

from course_utils import show_schedule
from course_utils.dags.schedule import MAX_DUE
from course_utils.errors import CourseError


def schedule(subject, now="2024-03-10 12:00", **edits):
    return show_schedule(subject, now=now, **edits).schedule


def times(runs):
    return [f"{run.run_after:%m-%d %H:%M}" for run in runs]


def test_without_catchup_the_latest_past_run_still_starts():
    view = show_schedule(
        DAG("d", schedule="0 2 * * *", start_date=datetime(2024, 1, 1), catchup=False), now="2024-03-10 12:00"
    )
    assert times(view.schedule.on_unpause) == ["03-10 02:00"]
    assert times(view.schedule.coming[:2]) == ["03-11 02:00", "03-12 02:00"]
    assert "1 run would start at once" in view.html(live=False) and "zero width" in view.html(live=False)


def test_catchup_makes_every_missed_run():
    found = schedule("@daily", start_date="2024-03-08", catchup=True)
    assert times(found.on_unpause) == ["03-08 00:00", "03-09 00:00", "03-10 00:00"]


def test_an_endless_backlog_is_cut_short_but_the_coming_runs_are_right():
    found = schedule(timedelta(minutes=7), start_date="2020-01-01", catchup=True)
    assert (len(found.on_unpause), found.more_on_unpause) == (MAX_DUE, True)
    assert (found.coming[0].run_after - datetime(2020, 1, 1, tzinfo=UTC)) % timedelta(minutes=7) == timedelta()
    assert timedelta() < found.coming[0].run_after - found.now <= timedelta(minutes=7)


def test_editing_keeps_an_interval_timetable():
    dag = DAG("d", schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"), start_date=datetime(2024, 1, 1))
    run = show_schedule(dag, now="2024-03-10 12:00").forecast({"cron": "0 6 * * *"}).coming[0]
    assert (
        (run.logical_date, run.run_after)
        == run.interval
        == (datetime(2024, 3, 10, 6, tzinfo=UTC), datetime(2024, 3, 11, 6, tzinfo=UTC))
    )


def test_clock_changes():
    dag = DAG("d", schedule="30 2 * * *", start_date=pendulum.datetime(2024, 1, 1, tz="Europe/Berlin"))
    spring, autumn = schedule(dag).clock_changes
    assert (str(spring.day), spring.shift, str(autumn.day)) == ("2024-03-31", timedelta(hours=1), "2024-10-27")
    assert [f"{moment:%d %H:%M}" for moment in spring.runs] == ["29 02:30", "30 02:30", "31 03:30", "01 02:30"]
    assert schedule("30 2 * * *").clock_changes == ()


@pytest.mark.parametrize(
    ("dag", "words"),
    [
        (DAG("d"), "Never"),
        (DAG("d", schedule=[Asset("orders")]), "Whenever orders"),
        (DAG("d", schedule="@daily", start_date=datetime(2020, 1, 1), end_date=datetime(2021, 1, 1)), "00:00"),
    ],
)
def test_schedules_with_no_coming_run(dag, words):
    assert words in schedule(dag).words and schedule(dag).coming == ()


@pytest.mark.parametrize("cron", ["61 * * * *", "daily", "0 0 31 2 *"])
def test_a_cron_string_that_cannot_work_is_named(cron):
    with pytest.raises(CourseError, match=cron.replace("*", r"\*")):
        schedule(cron)
