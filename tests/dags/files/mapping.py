from datetime import timedelta

from airflow.sdk import DAG, task, task_group

with DAG("mapping", params={"limit": 2}) as dag:

    @task(retries=1, retry_delay=timedelta(0))
    def numbers(ti=None, params=None):
        if ti.try_number == 1:
            raise ConnectionError("not yet")
        return list(range(params["limit"] + 1))

    @task
    def invert(number):
        return 1 / number

    @task
    def nothing():
        return []

    @task_group
    def pair(number):
        invert(number)

    @task
    def tidy():
        pass

    invert.expand(number=numbers()) >> tidy().as_teardown()
    invert.override(task_id="never").expand(number=nothing())
    pair.expand(number=[1, 2])
