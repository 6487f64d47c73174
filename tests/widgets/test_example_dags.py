"""Every DAG that Airflow ships."""

from pathlib import Path
from xml.etree import ElementTree

import airflow.example_dags
import airflow.providers.standard
import pytest
from airflow.dag_processing.dagbag import DagBag

from course_utils import diagnose, show_defaults, show_graph, snapshot
from course_utils.model import plain

pytestmark = pytest.mark.xdist_group("examples")


@pytest.fixture(scope="module")
def examples():
    folders = [airflow.example_dags.__path__[0], Path(airflow.providers.standard.__path__[0], "example_dags")]
    dags = [dag for folder in folders for dag in DagBag(dag_folder=folder).dags.values()]
    assert len(dags) > 110
    return dags


def test_graphs_have_exactly_airflows_edges(examples):
    for dag in (dag for dag in examples if dag.tasks):
        drawn = [part.attrib for part in ElementTree.fromstring(show_graph(dag).svg).iter()]
        edges = {(part["data-from"], part["data-to"]) for part in drawn if "data-from" in part}
        real = {(task.task_id, child) for task in dag.tasks for child in task.downstream_task_ids}
        assert {edge for edge in edges if not any(end.startswith("asset:") for end in edge)} == real, dag.dag_id
        assert {part.get("data-key") for part in drawn} >= set(dag.task_ids)


def test_both_widgets_render_live_and_static(examples):
    for dag in examples:
        assert plain.loads(plain.dumps(snapshot(dag))).edges == snapshot(dag).edges
        for view in (show_graph(dag), show_defaults(dag)):
            assert dag.dag_id in view.html(live=True) and dag.dag_id in view.html(live=False)


def test_they_draw_no_false_finding(examples):
    found = {(dag.dag_id, finding.rule, finding.problem) for dag in examples for finding in diagnose(dag)}
    assert found == set()
