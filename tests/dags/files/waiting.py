import asyncio
from datetime import UTC, datetime

from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, task

with DAG("waiting") as dag:

    @task
    async def fetch():
        await asyncio.sleep(0)
        return "fetched"

    @task.sensor(mode="reschedule", poke_interval=0.1)
    def second_time(task_reschedule_count=None):
        return task_reschedule_count > 0

    fetch() >> second_time() >> DateTimeSensorAsync(task_id="deferred", target_time=datetime(2020, 1, 1, tzinfo=UTC))
    for soft in (True, False):
        PythonSensor(task_id=f"soft_{soft}", python_callable=bool, timeout=0.05, poke_interval=0.05, soft_fail=soft)
