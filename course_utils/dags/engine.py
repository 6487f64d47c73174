"""The database and the Execution API that Airflow's task runner needs, without any service."""

import contextlib
import functools
import importlib
import os
import sqlite3
import tempfile
import weakref
from pathlib import Path
from typing import Any
from unittest import mock

import airflow
from airflow import settings
from sqlalchemy import event

from course_utils import forked
from course_utils.home import airflow_home

BUNDLE = "dags-folder"

# Loaded once in the kernel, so that no run pays for them again.
_PRELOADED = (
    "a2wsgi",
    "aiosqlite",
    "airflow.dag_processing.bundles.manager",
    "airflow.dag_processing.collection",
    "airflow.dag_processing.dagbag",
    "airflow.sdk.execution_time.task_runner",
    "airflow.sdk.serde",
    "airflow.serialization.serialized_objects",
    "anyio._backends._asyncio",
)

_database = ""


@functools.cache
def prepare() -> None:
    """Do the slow part of a first run. This starts no thread, so the process stays safe to fork."""
    from airflow.api_fastapi.execution_api import app
    from airflow.models import import_all_models
    from airflow.sdk.execution_time.supervisor import in_process_api_server
    from fastapi import FastAPI
    from sqlalchemy.orm import configure_mappers

    class CurrentVersionOnly(FastAPI):
        """Airflow also builds every older version of its API, which takes seconds and has no caller here."""

        def __init__(self, *, versions: Any, lifespan: Any, telemetry: Any, **_versioning: Any) -> None:
            super().__init__(lifespan=lifespan, telemetry=telemetry)
            self.versions = versions
            self.services = lifespan.registry

        def generate_and_include_versioned_routers(self, router: Any) -> None:
            self.include_router(router)

        async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
            self.versions.api_version_var.set(self.versions.versions[0].value)
            await super().__call__(scope, receive, send)

    with mock.patch.object(app, "CadwynWithOpenAPICustomization", CurrentVersionOnly):
        assert in_process_api_server().app
    for name in _PRELOADED:
        importlib.import_module(name)
    import_all_models()
    configure_mappers()


@functools.cache
def empty_database() -> bytes:
    """A migrated database, made once for each version of Airflow."""
    kept = airflow_home() / f"empty-{airflow.__version__}.db"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            forked.call(lambda: _migrate(Path(folder) / "new.db"), seconds=300)
            os.replace(Path(folder) / "new.db", kept)
    return kept.read_bytes()


def _migrate(path: Path) -> None:
    from airflow.models.dagbundle import DagBundleModel
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session

    draft = path.with_name("draft.db")
    os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = f"sqlite:///{draft}"
    settings.configure_vars()
    settings.configure_orm()
    initdb()
    with create_session() as session:
        session.merge(DagBundleModel(name=BUNDLE))
    with contextlib.closing(sqlite3.connect(draft)) as connection:
        connection.execute("VACUUM INTO ?", [str(path)])


def use_database(path: Path) -> None:
    """Point Airflow at this file for the rest of the process's life."""
    global _database
    first = not _database
    _database = str(path)
    if not first:
        return
    # The engines stay the same from file to file, and so keep the SQL they have compiled.
    settings.SQL_ALCHEMY_CONN = f"sqlite:///{path}"
    settings.SQL_ALCHEMY_CONN_ASYNC = f"sqlite+aiosqlite:///{path}"
    settings.configure_orm()
    assert settings.engine and settings.async_engine
    for engine in (settings.engine, settings.async_engine.sync_engine):
        event.listen(engine, "do_connect", _connect_to_current_file)
        event.listen(engine, "connect", lambda connection, _: connection.cursor().execute("PRAGMA synchronous=OFF"))


def _connect_to_current_file(_dialect: Any, _record: Any, arguments: list[Any], _options: Any) -> None:
    arguments[0] = _database


@functools.cache
def cache_route_analysis() -> None:
    """With dependency overrides in place, FastAPI analyses each dependency again on every request."""
    from fastapi.dependencies import utils

    analyse = utils.get_dependant
    known: dict[object, Any] = {}

    def remembered(**options: Any) -> Any:
        key = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in options.items())
        return known.get(key) or known.setdefault(key, analyse(**options))

    utils.get_dependant = remembered


def release() -> None:
    """Stop the threads and connections of a run in this very process, so that it can be forked again."""
    from airflow.api_fastapi.auth.tokens import JWTValidator
    from airflow.sdk.execution_time.supervisor import in_process_api_server

    transport = in_process_api_server().transport
    del in_process_api_server().transport
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        if (held := finalizer.peek()) and held[0] is transport:
            finalizer()
    # Shutting down forgot that requests from this very process need no token.
    in_process_api_server().app.services.register_value(JWTValidator, None)
    assert settings.Session and settings.engine
    settings.Session.remove()
    settings.engine.dispose()


def install_home_database() -> None:
    """Give the course's home the database that Airflow's own commands need, unless it has one."""
    database = airflow_home() / "airflow.db"
    content = empty_database()
    database.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(database)) as ours:
        # Any `airflow` command leaves a file without tables behind.
        if not ours.execute("SELECT 1 FROM sqlite_master").fetchone():
            with contextlib.closing(sqlite3.connect(":memory:")) as migrated:
                migrated.deserialize(content)
                migrated.backup(ours)
