"""Short explanations of the errors that people meet while writing DAGs."""

import re

_STANDARD = "airflow.providers.standard"
_IMPORTS = {
    "DAG": "from airflow.sdk import DAG",
    "TaskGroup": "from airflow.sdk import TaskGroup",
    "Param": "from airflow.sdk import Param",
    "Asset": "from airflow.sdk import Asset",
    "Variable": "from airflow.sdk import Variable",
    "Label": "from airflow.sdk import Label",
    "chain": "from airflow.sdk import chain",
    "task_group": "from airflow.sdk import task_group",
    "PythonOperator": f"from {_STANDARD}.operators.python import PythonOperator",
    "BranchPythonOperator": f"from {_STANDARD}.operators.python import BranchPythonOperator",
    "BashOperator": f"from {_STANDARD}.operators.bash import BashOperator",
    "EmptyOperator": f"from {_STANDARD}.operators.empty import EmptyOperator",
    "datetime": "from datetime import datetime",
    "timedelta": "from datetime import timedelta",
}

REMOVED_VARIABLES = {
    "execution_date": "logical_date",
    "next_execution_date": "data_interval_end",
    "prev_execution_date": "prev_data_interval_start_success",
    "prev_execution_date_success": "prev_data_interval_start_success",
    "next_ds": "data_interval_end | ds",
    "next_ds_nodash": "data_interval_end | ds_nodash",
    "prev_ds": "macros.ds_add(ds, -1)",
    "prev_ds_nodash": "macros.ds_add(ds, -1) | replace('-', '')",
    "yesterday_ds": "macros.ds_add(ds, -1)",
    "yesterday_ds_nodash": "macros.ds_add(ds, -1) | replace('-', '')",
    "tomorrow_ds": "macros.ds_add(ds, 1)",
    "tomorrow_ds_nodash": "macros.ds_add(ds, 1) | replace('-', '')",
    "triggering_dataset_events": "triggering_asset_events",
    "conf": "dag_run.conf or params",
}

_KEYWORD = r"(?:unexpected keyword argument |Invalid arguments were[\s\S]*?|unexpected argument: )"

# The first pattern that matches "Type: message" wins. \1 and so on stand for its groups.
_EXPLANATIONS: tuple[tuple[str, str], ...] = (
    (
        r"DAG\S* got an unexpected keyword argument '(schedule_interval|timetable)'",
        r"Airflow 3 replaced `\1=` with `schedule=`, so write `schedule=` and keep the same value.",
    ),
    (
        r"DAG\S* got an unexpected keyword argument 'concurrency'",
        "Airflow 3 calls this `max_active_tasks=`.",
    ),
    (
        r"DAG\S* got an unexpected keyword argument '(owner|retries|retry_delay|email|depends_on_past|pool)'",
        r"`\1` is an argument of tasks, not of the DAG: put it in `default_args`.",
    ),
    (r"DAG\S* got an unexpected keyword argument '(\w+)'", r"A DAG has no setting called `\1`. Check the spelling."),
    (r"DAG\S* missing .*'dag_id'", 'A DAG needs an id as its first argument, as in `DAG("my_dag", ...)`.'),
    (
        r"DAG\S* takes .* positional",
        "Only a DAG's id can go without a name. Write the rest as `schedule=...` and so on.",
    ),
    (_KEYWORD + "'provide_context'", "Remove `provide_context=`: Airflow now passes whatever your function names."),
    (
        _KEYWORD + "'(schedule|schedule_interval|catchup|tags)'",
        "That is a setting of the DAG, not of a task: move it to `DAG(...)`.",
    ),
    (
        r"Invalid arguments were passed to (\w+)[\s\S]*?\{'(\w+)'",
        r"\1 takes no argument called `\2`. Check the spelling; values for your own function go in `op_kwargs`.",
    ),
    (r"Use keyword arguments when initializing", 'Name every argument of an operator, as in `task_id="backup"`.'),
    (r"missing (?:keyword arguments?|1 required keyword-only argument:) '(\w+)'", r"This call needs `\1=...`."),
    (r"missing 1 required positional argument: 'task_id'", 'Every task needs an id: add `task_id="..."`.'),
    (
        r"python_callable.* must be callable",
        "Give `python_callable` the function itself, without `()` and without quotes: Airflow calls it later.",
    ),
    (
        r"id '(.+?)' has already been added",
        r"This DAG already has something called `\1`. Choose another id, or run the cell that creates the DAG again "
        "to start from an empty one.",
    ),
    (
        r"has to be made of alphanumeric|can only contain alphanumeric|must be made of alphanumeric",
        "An id may hold letters, digits, dashes, dots and underscores, but no spaces.",
    ),
    (
        r"for (?:>>|<<): 'list' and 'list'",
        "Python cannot put `>>` between two lists. Use `cross_downstream(first, second)` to join all with all, or "
        "`chain(first, second)` to join them in pairs; both come from `airflow.sdk`.",
    ),
    (
        r"for (?:>>|<<): .*'(?:_TaskDecorator|_TaskGroupFactory)'|'(?:_TaskDecorator|_TaskGroupFactory)' object has no",
        "A decorated function becomes a task only when you call it: write `first() >> second()`.",
    ),
    (
        r"for (?:>>|<<): .*'(?:function|str)'|'(?:function|str)' object has no attribute 'update_relative'",
        "`>>` joins tasks. Use the variables that hold the operators, not your functions or the task ids.",
    ),
    (
        r"'NoneType' object has no attribute 'update_relative'|for (?:>>|<<): .*'NoneType'",
        "One side of `>>` is None. `chain(...)` and `set_downstream(...)` return nothing to build on.",
    ),
    (r"Chain not supported for different length", "`chain` joins two lists in pairs, so they must be equally long."),
    (
        r"relationships between tasks that don't have Dags yet|has not been assigned to a Dag",
        "This task is in no DAG. Indent it under `with DAG(...):`, or give it `dag=...`.",
    ),
    (r"relationships between tasks in more than one Dag", "These tasks are in different DAGs. Build them in one cell."),
    (r"TaskGroup can only be used inside a dag", "Indent the task group under `with DAG(...):`."),
    (
        r"XComArg' object is not iterable|non-iterable \w*XComArg|XComArg' has no len|XComArg only supports str",
        "While the DAG is being built, a task's result does not exist yet, so it cannot be unpacked, looped over or "
        'indexed. Return a dict with `multiple_outputs=True` and use `result["key"]`, or map with `.expand(...)`.',
    ),
    (
        r"(?:unsupported operand|not supported between|can only concatenate).*XComArg",
        "While the DAG is being built, a task's result does not exist yet. Do this calculation inside a task.",
    ),
    (r"unexpected type '_TaskDecorator'", "Map over the task's result, not its function: call it with `()`."),
    (
        r"missing required argument\(s\)|in args is a part of kwargs and therefore reserved",
        "Values fill a function's parameters from the left. Put your own first, and Airflow's, like `ds`, last.",
    ),
    (
        r"expand\(\) got an unexpected type",
        "`.expand(...)` takes lists, one item for each task. Values that stay the same go in `.partial(...)`.",
    ),
    (r"expand\(\) takes 1 positional", "Name the argument that you map over, as in `.expand(path=paths)`."),
    (
        r"'(?:str|datetime\.date|int|tuple)' object has no attribute '(?:tzinfo|utcoffset)'",
        "This date must be a `datetime`, as in `datetime(2024, 1, 1)`. Text is parsed only in a DAG's default_args.",
    ),
    (
        r"'(?:set|list|tuple)' object has no attribute 'get'",
        "A dictionary is needed, as for `default_args`. Write a colon between each key and its value.",
    ),
    (r"ParserError", "Airflow could not read that text as a date. Write `datetime(2024, 1, 1)`."),
    (
        r"start_date is required when catchup=True",
        "Catching up needs a beginning: give the DAG a `start_date`, or turn `catchup` off.",
    ),
    (
        r"No module named 'airflow\.operators\.dummy\w*'|name 'DummyOperator'",
        f"DummyOperator is now EmptyOperator: `{_IMPORTS['EmptyOperator']}`.",
    ),
    (
        r"No module named 'airflow\.(operators|sensors)\.(\w+?)(?:_operator|_sensor)?'",
        rf"That Airflow 2 path is gone. Most moved to the standard provider: try `from {_STANDARD}.\1.\2 import ...`.",
    ),
    (r"'days_ago'", "`days_ago` is gone, and a moving start date was always a trap: write `datetime(2024, 1, 1)`."),
    (r"cannot import name 'Dataset'|name 'Dataset'", "Datasets are now assets: `from airflow.sdk import Asset`."),
    (r"No module named 'airflow\.contrib", "`airflow.contrib` is gone. Its operators live in provider packages."),
    (r"keyword argument 'include_examples'", "DagBag no longer takes `include_examples`: remove it."),
    (
        r"the dag is not serialized|no such table: \w+",
        "This needs a DAG file and Airflow's database. To run a DAG from a cell, use `run_dag(my_dag)`.",
    ),
    *(
        (rf"(?:UndefinedError: |KeyError: |argument: )'{old}'", f"Airflow 3 removed `{old}`. Use `{new}`.")
        for old, new in REMOVED_VARIABLES.items()
    ),
    (
        r"(?:UndefinedError: |KeyError: |argument: )'(ds|ds_nodash|ts|ts_nodash|logical_date|data_interval_\w+)'",
        r"`\1` exists only in a run that has a logical date. Give the run one, or use `dag_run.run_after`.",
    ),
    (r"UndefinedError: .*has no attribute '(\w+)'", r"The template asks for `\1`, which is not there. Check `params`."),
    (
        r"UndefinedError: '(\w+)' is undefined",
        r"A template cannot see Python variables. Make `\1` a param, if it is not one yet, and write `params.\1`.",
    ),
    (
        r"TemplateNotFound",
        "Airflow took this text for the name of a template file, because of how it ends. If it is a command, add a "
        "space at its end.",
    ),
    (r"VARIABLE_NOT_FOUND", "No Variable has that name. With run_dag, pass `variables={...}`."),
    (r"conn_id `(.+?)` isn't defined", r"No connection is called `\1`. With run_dag, pass `connections={...}`."),
    (r"ParamValidationError", "A value does not fit its Param's type or limits. Check `conf` and the defaults."),
    (
        r"cannot serialize object|not JSON serializable",
        "What a task returns travels as JSON. Return text, numbers, lists or dicts, or a file's path.",
    ),
    (r"must contain only valid task_ids", "A branch function returns a task's id as text, with its group's prefix."),
    (r"AirflowSensorTimeout", "What the sensor waits for did not happen within its `timeout`."),
    (r"leading zeros in decimal integer", "Python numbers have no leading zero: write `datetime(2024, 1, 1)`."),
    (
        r"'module' object is not callable.*datetime",
        "`datetime` is the module here. Write `from datetime import datetime`.",
    ),
    (
        r"type object 'datetime.datetime' has no attribute 'datetime'",
        "`datetime` is already the class here: write `datetime(2024, 1, 1)`.",
    ),
    (r"'DAG' object has no attribute '(?:id|name|dag_name)'", "A DAG keeps its id in `.dag_id`."),
    (r"'ellipsis' object|Ellipsis", "Something above still holds its `...` placeholder: finish that step first."),
    (
        r"NameError: name '(ti|ds|params|dag_run|logical_date|data_interval_start|data_interval_end)' is",
        r"Airflow passes `\1` only to a task's function that asks for it: add a parameter called `\1`.",
    ),
    (
        r"TypeError: (\w+)\(\) missing \d+ required positional",
        r"If `\1` is a task's function, hand it over without `()`, and give its values in `op_kwargs`.",
    ),
    *((f"NameError: name '{name}' is", f"Import it first: `{line}`.") for name, line in _IMPORTS.items()),
    (
        r"NameError: name '(\w+)' is",
        r"Python does not know `\1`. If it is meant as text, put it in quotes; otherwise check the spelling, and run "
        "the cells above (after a restart, every cell has to run again).",
    ),
)


def explain(error: str) -> str:
    """Advice for an error given as "Type: message"; empty if there is none."""
    for pattern, advice in _EXPLANATIONS:
        if found := re.search(pattern, error[:2_000]):
            return found.expand(advice)
    return ""
