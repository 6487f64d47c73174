"""Installs outside the checkout, with both installers and from both kinds of source."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
import zipfile

import pytest
from support.browser import TOKEN, jupyter
from support.courses import LESSON, NOTEBOOK, PROJECT, solved

pytestmark = pytest.mark.xdist_group("install")


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=PROJECT)
    repository = folder / "repository"
    for name in ("course_utils", "release", "source"):
        shutil.copytree(PROJECT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=Sample", "-c", "user.email=sample@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Sample"]):
        call(*git, *step)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{repository.as_uri()}"}


def test_the_wheel_has_the_lessons_and_no_source(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        notebooks = [name for name in wheel.namelist() if name.endswith(".ipynb")]
        assert len(notebooks) == len(list(PROJECT.glob("source/*/*.ipynb")))
        assert not any(b"### BEGIN" in wheel.read(name) for name in notebooks)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "venv"
    call(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder)
    return folder


# The first install brings the dependencies. The others replace only this package, which keeps CI short.
@pytest.mark.parametrize(("installer", "source"), [("uv", "wheel"), ("pip", "git"), ("pip", "wheel"), ("uv", "git")])
def test_lab_opens_and_check_works(sources, environment, tmp_path, installer, source):
    python, course = environment / "bin/python", environment / "bin/course"
    pins = ["--constraint", PROJECT / "requirements.txt"]
    call(sys.executable, "-m", "uv", "pip", "uninstall", "--python", python, "airflow-workbook")
    if installer == "uv":
        call(sys.executable, "-m", "uv", "pip", "install", "--python", python, *pins, sources[source], cwd=tmp_path)
    else:
        call(sys.executable, "-m", "pip", "--python", python, "install", *pins, sources[source], cwd=tmp_path)
    with (
        jupyter([str(course), "lab", "mine"], tmp_path, PATH=os.defpath) as address,
        urllib.request.urlopen(f"{address}/api/contents/start_here.ipynb?token={TOKEN}") as reply,
    ):
        assert f"{LESSON}/{NOTEBOOK}" in reply.read().decode()
    (notebook := tmp_path / "mine" / LESSON / NOTEBOOK).write_text(json.dumps(solved()))
    assert "4 of 4 checks pass" in call(course, "check", notebook, cwd=tmp_path, env=os.environ | {"PATH": os.defpath})
