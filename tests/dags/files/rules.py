from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task

RULES = ("all_success", "all_done", "one_failed", "one_success", "none_failed_min_one_success", "all_skipped")

with DAG("rules") as dag:

    @task.branch
    def choose():
        return "chosen"

    @task.short_circuit
    def gate():
        return False

    paths = [EmptyOperator(task_id="chosen"), EmptyOperator(task_id="passed_over")]
    choose() >> paths
    broken = BashOperator(task_id="broken", bash_command="exit 1")
    for rule in RULES:
        paths >> EmptyOperator(task_id=f"join_{rule}", trigger_rule=rule)
        broken >> EmptyOperator(task_id=f"after_{rule}", trigger_rule=rule)
    gate() >> EmptyOperator(task_id="gated") >> EmptyOperator(task_id="gated_too", trigger_rule="all_done")
