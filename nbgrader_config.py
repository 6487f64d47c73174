c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "airflow"

# autograded/ holds one sample result, which is in no gradebook.
c.CourseDirectory.student_id_exclude = "sample_student"

# nbgrader hands out every file beside a source notebook. Running a lesson writes its solutions
# into dags/ and output/, so those must stay on this list.
c.CourseDirectory.ignore = [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback", "dags", "output"]

# Each exercise has starter code of its own, and an untouched one should not raise.
c.ClearSolutions.code_stub = {"python": ""}

# Repair, confinement and judging outside the student's process, for `nbgrader autograde` and Formgrader.
c.Autograde.exporter_class = "course_utils.grading.plugin.RepairingExporter"
c.Autograde.sanitize_preprocessors = []
c.Autograde.autograde_preprocessors = [
    "course_utils.grading.plugin.ConfinedExecute",
    "course_utils.grading.plugin.SaveMarks",
]
c.ExchangeFactory.collect = "course_utils.grading.plugin.CollectWithoutLinks"

# nbgrader's own feedback page shows the hidden tests and loads scripts from the internet.
c.GenerateFeedback.exporter_class = "course_utils.classroom.feedback_plugin.FeedbackExporter"
c.GenerateFeedback.preprocessors = []

# Its own CSV shifts the columns for a name with a comma, and lets a name be a formula.
c.ExportApp.plugin_class = "course_utils.classroom.export_plugin.QuotingExport"

# Settings that you may want. docs/instructors.md explains them.
# c.Exchange.root = "/srv/nbgrader/exchange"
# c.LateSubmissionPlugin.penalty_method = "zero"
# c.Execute.timeout = 30
# c.CourseGrader.memory_mb = 2000
