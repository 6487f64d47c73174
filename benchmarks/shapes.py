"""DAGs of any size."""

import contextlib

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, TaskGroup, chain

SHAPES = ("chain", "fan", "groups")


def work() -> None:
    print("working")


def build(shape: str, size: int) -> DAG:
    with DAG(shape, schedule="0 2 * * *", default_args={"owner": "ops", "retries": 2}) as dag:
        tasks = []
        with contextlib.ExitStack() as nesting:
            for number in range(size):
                if shape == "groups" and number % 5 == 0:  # five tasks to a group, ten groups deep
                    if number % 50 == 0:
                        nesting.close()
                    nesting.enter_context(TaskGroup(f"g{number}", default_args={"retries": number}))
                tasks.append(PythonOperator(task_id=f"task_{number}", python_callable=work))
        chain(*([tasks[0], tasks[1:-1], tasks[-1]] if shape == "fan" else tasks))
    return dag
