"""From a downloaded zip to an uploaded sheet. Everyone here is a sample."""

import csv
import io
import json
import zipfile

import pytest
from support.courses import LESSON, NOTEBOOK, blank, run, solved

from course_utils.classroom.lms import archives
from course_utils.classroom.lms.exporting import export_marks
from course_utils.classroom.lms.importing import import_archive
from course_utils.classroom.marksheet import read_students
from course_utils.errors import CourseError

pytestmark = pytest.mark.xdist_group("grading")
RIGHT, BLANK = json.dumps(solved()), json.dumps(blank())
SLIP = json.dumps(solved(dag='daily_backup = DAG("daily_backup", default_args=default_args)'))

CANVAS_ZIP = {
    f"sampleoné_101_5001_{NOTEBOOK}": BLANK,
    "sampleoné_101_5009_daily_backup-1.ipynb": RIGHT,
    "sample_2_two_LATE_102_5002_01_daily_backup.ipynb": SLIP,
    f"samplethree_103_5003_{NOTEBOOK}": "{",
    f"samplefive_105_5005_{NOTEBOOK}": RIGHT,
    "samplefour_104_text.html": "<p>Sorry</p>",
    "notes.txt": "",
}
CANVAS_SHEET = [
    [
        "Student",
        "ID",
        "SIS User ID",
        "SIS Login ID",
        "Section",
        "Essay (7)",
        "Lesson 1: Daily backup (8)",
        "Current Score",
    ],
    ["", "", "", "", "", "Manual Posting", "", ""],
    ["    Points Possible", "", "", "", "", "10.00", "25.00", "(read only)"],
    ["Oné, Sample", "101", "007", "sample1", "A", "3.50", "", "35.00"],
    ["=1+1", "102", "008", "sample2", "A", "", "", ""],
    ["Three, Sample", "103", "009", "sample3", "A", "", "", ""],
    ["Four, Sample", "104", "010", "sample4", "A", "", "4.00", ""],
    ["Five, Sample", "105", "011", "sample5", "A", "", "EX", ""],
    ["Student, Test", "999", "", "abc", "A", "", "", ""],
]
MOODLE_ZIP = {
    f"Sample Oné_11_assignsubmission_file/{NOTEBOOK}": RIGHT,
    f"Sample Twin_12_assignsubmission_file_/{NOTEBOOK}": SLIP,
    f"Sample Twin_13_assignsubmission_file_{NOTEBOOK}": BLANK,
    "Sample Four_14_assignsubmission_onlinetext/onlinetext.html": "",
}
MOODLE_SHEET = [
    [
        "Identifier",
        "Full name",
        "Email address",
        "Status",
        "Grade",
        "Maximum Grade",
        "Grade can be changed",
        "Last modified (grade)",
    ],
    ["Participant 11", "Sample Oné", "one@example.org", "Submitted for grading", "", "100.00", "Yes", "-"],
    [
        "Participant 12",
        "Sample Twin",
        "twin@example.org",
        "Submitted for grading - 2 hours late",
        "",
        "100.00",
        "Yes",
        "-",
    ],
    ["Participant 13", "Sample Twin", "twin@example.net", "Submitted for grading", "", "100.00", "Yes", "-"],
    ["Participant 14", "Sample Four", "four@example.org", "No submission", "", "100.00", "Yes", "-"],
]


def write_zip(course, files):
    with zipfile.ZipFile(path := course.root / "download.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return path


def write_sheet(course, rows, delimiter=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    (path := course.root / "sheet.csv").write_bytes(text.getvalue().encode(encoding))
    return path


def load(course, files, rows=None):
    return import_archive(course.course, LESSON, write_zip(course, files), rows and write_sheet(course, rows))


def export(course, form, sheet=None, delimiter=",", column=None):
    done = export_marks(course.course, [LESSON], form, sheet, column)
    return list(csv.reader(io.StringIO(done.content.decode("utf-8-sig")), delimiter=delimiter)), done


def test_canvas_from_zip_to_gradebook(course):
    done = load(course, CANVAS_ZIP, CANVAS_SHEET)
    assert (done.system, done.new, done.late) == ("Canvas", 4, 1)
    assert [name for name, _ in done.unplaced] == ["samplefour_104_text.html", "notes.txt"]
    assert [name for name, outcome in course.grade().items() if outcome.late] == ["sample2"]
    rows, exported = export(course, "canvas", write_sheet(course, CANVAS_SHEET))
    expected = [list(row) for row in CANVAS_SHEET]
    expected[3][6], expected[4][6], expected[4][0] = "25.00", "22.50", "'=1+1"
    assert rows == expected
    assert [why for *_, why in exported.left_out] == ["unreadable", "missing", "the sheet says EX", "missing"]
    table = {row[1]: row for row in export(course, "csv")[0]}
    assert table["sample1"][2:8] == ["Oné", "Sample", "", "graded", "10", "10"]
    assert table["sample2"][2] == "'=1+1" and table["sample2"][8] == "yes"
    assert [table[name][5:7] for name in ("sample3", "sample4")] == [["unreadable", ""], ["missing", ""]]


def test_names_stay_text_in_nbgraders_own_export(course):
    course.submit("sample", solved())
    course.grade()
    with course.course.gradebook() as book:
        book.update_or_create_student("sample", first_name="=1+1", last_name='Sample, "Jr"')
    assert run("nbgrader", "export", cwd=course.root).returncode == 0
    [row] = csv.DictReader(io.StringIO((course.root / "grades.csv").read_text()))
    assert (row["last_name"], row["first_name"], row["score"]) == ('Sample, "Jr"', "'=1+1", "10.0")


def test_moodle_from_zip_to_worksheet_in_any_language(course):
    done = load(course, MOODLE_ZIP, MOODLE_SHEET)
    assert (done.system, done.new, done.late, len(done.unplaced)) == ("Moodle", 3, 1, 1)
    course.grade()
    german = [
        "ID",
        "Vollständiger Name",
        "E-Mail-Adresse",
        "Status",
        "Bewertung",
        "Bestwertung",
        "Änderbar",
        "Zuletzt geändert",
    ]
    for rows in (
        MOODLE_SHEET,
        [german, *([row[0].replace("Participant ", "Teilnehmer/in"), *row[1:]] for row in MOODLE_SHEET[1:])],
    ):
        assert [row[4] for row in export(course, "moodle", write_sheet(course, rows))[0][1:]] == [
            "100.00",
            "90.00",
            "0.00",
            "",
        ]


def test_blind_marking_and_namesakes_without_a_roster(course):
    load(course, MOODLE_ZIP | {f"Participant_15_assignsubmission_file/{NOTEBOOK}": RIGHT})
    assert course.course.students(LESSON) == ["participant_15", "sample_oné", "sample_twin", "sample_twin_13"]


@pytest.mark.parametrize(
    ("form", "files", "clean"),
    [("canvas", CANVAS_ZIP, CANVAS_SHEET), ("moodle", MOODLE_ZIP, MOODLE_SHEET)],
    ids=["canvas", "moodle"],
)
def test_sheets_as_spreadsheets_save_them(course, form, files, clean):
    load(course, files, clean)
    course.grade()
    expected = export(course, form, write_sheet(course, clean))[0]
    commas = [[cell.replace(".", ",") if cell[:1].isdigit() else cell for cell in row] for row in clean]
    variants = [
        (clean, ",", "utf-8-sig"),
        (clean, "\t", "utf-8"),
        (commas, ";", "utf-8-sig"),
        ([["Marks, spring term"], [], *clean[:2], [""] * 8, *clean[2:], []], ",", "utf-8"),
        ([[heading.upper() for heading in clean[0]], *clean[1:]], ",", "utf-8"),
    ]
    for rows, delimiter, encoding in variants:
        found = export(course, form, write_sheet(course, rows, delimiter, encoding), delimiter)[0][1:]
        if delimiter == ";":
            assert not any("." in cell for row in found for cell in row if cell[:1].isdigit())
            found = [[cell.replace(",", ".") if cell[:1].isdigit() else cell for cell in row] for row in found]
        assert found == expected[1:]
    with pytest.raises(CourseError, match="CSV UTF-8"):
        export(course, form, write_sheet(course, clean, encoding="cp1252"))


def test_what_is_ambiguous_or_stale_is_named(course):
    load(course, CANVAS_ZIP, CANVAS_SHEET)
    course.grade()
    renamed = [[cell.replace("Lesson 1: Daily backup", "Homework") for cell in row] for row in CANVAS_SHEET]
    with pytest.raises(CourseError, match="--column"):
        export(course, "canvas", write_sheet(course, renamed))
    assert export(course, "canvas", write_sheet(course, renamed), column="homework")[0][3][6] == "25.00"
    with pytest.raises(CourseError, match="two ways"):
        export(
            course,
            "canvas",
            write_sheet(course, [[cell.replace("25.00", "1,000") for cell in row] for row in CANVAS_SHEET]),
        )
    with pytest.raises(CourseError, match="twice"):
        export(course, "canvas", write_sheet(course, [*CANVAS_SHEET, CANVAS_SHEET[3]]))
    load(course, {f"sampleoné_101_5020_{NOTEBOOK}": SLIP})
    rows, done = export(course, "canvas", write_sheet(course, CANVAS_SHEET))
    assert rows[3][6] == "" and done.left_out[0][2] == "changed since grading"


def test_importing_again_keeps_what_was_there(course):
    load(course, {f"a_1_10_{NOTEBOOK}": BLANK, f"b_2_11_{NOTEBOOK}": SLIP})
    assert load(course, {f"a_1_20_{NOTEBOOK}": RIGHT}).updated == 1
    assert load(course, {f"a_1_10_{NOTEBOOK}": BLANK, f"b_2_11_{NOTEBOOK}": SLIP}).unchanged == 2
    kept = {path.parent.name: path.read_text() for path in (course.root / "submitted" / "1").rglob(NOTEBOOK)}
    assert kept == {LESSON: RIGHT, f".{LESSON}.earlier-1": BLANK}
    assert course.course.students(LESSON) == ["1", "2"]


def test_a_late_mark_meets_the_late_policy_and_cannot_be_forged_away(course):
    course.configure("c.LateSubmissionPlugin.penalty_method = 'zero'")
    done = load(course, {f"a_LATE_1_10_{NOTEBOOK}": RIGHT, "a_LATE_1_11_timestamp.txt": "2000-01-01"})
    course.grade()
    assert len(done.unplaced) == 1 and course.results()["1"].score == 0


@pytest.mark.parametrize(
    "name",
    [
        "../a_1_1_x.ipynb",
        "/a_1_1_x.ipynb",
        "A_1_assignsubmission_file/../../x",
        "..\\a_1_1_x.ipynb",
        "A_1_assignsubmission_file_../x",
        "a_1_1_..",
    ],
)
def test_paths_that_leave_the_folder_are_refused_before_anything_is_written(course, name):
    with pytest.raises(CourseError, match="leads out"):
        load(course, {f"b_2_2_{NOTEBOOK}": RIGHT, name: ""})
    assert not (course.root / "submitted").exists() and not read_students(course.course)


def test_oversized_foreign_and_broken_archives_are_refused(course, monkeypatch):
    with pytest.raises(CourseError, match="named as Canvas or Moodle"):
        load(course, {"holiday.jpg": ""})
    with pytest.raises(CourseError, match="is from Moodle"):
        load(course, CANVAS_ZIP, MOODLE_SHEET)
    with pytest.raises(CourseError, match="cannot be read as a zip"):
        import_archive(course.course, LESSON, write_sheet(course, CANVAS_SHEET), None)
    monkeypatch.setattr(archives, "MAX_BYTES", 1_000)
    with pytest.raises(CourseError, match="more than the limit"):
        load(course, CANVAS_ZIP)
    assert not (course.root / "submitted").exists()
