"""Serves Dagster's UI and daemon for one project."""

import glob
import json
import os
import runpy
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from ab_pipeline.assets.automation import settings_of
from ab_pipeline.assets.launch import CODE_LOCATION
from ab_pipeline.assets.run_storage import open_instance
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.private_folder import dagster_home

PROJECT_VARIABLE = "AB_PIPELINE_PROJECT"
HOST = "127.0.0.1"
_SECONDS_BETWEEN_LOOKS = 3


def serve(folder: Path, port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"{HOST}:{port}: {cause}. Choose another port with --port.") from None
    open_instance(folder).dispose()
    home = dagster_home(folder)
    threading.Thread(target=_follow_settings, args=(folder, port), daemon=True).start()
    # Dagster gives SIGTERM the handler of SIGINT, which a script's background job ignores.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with _plain_path(home) as plain:
        # Dagster imports from its working folder, which must not be the user's.
        os.chdir(plain)
        os.environ.update({PROJECT_VARIABLE: str(folder), "DAGSTER_HOME": plain})
        sys.argv = ["dagster", "dev", "-m", CODE_LOCATION, "-h", HOST, "-p", str(port)]
        runpy.run_module("dagster", run_name="__main__")


@contextmanager
def _plain_path(home: Path) -> Iterator[str]:
    """Dagster takes the path of its settings for a glob. They say where the runs are stored."""
    if glob.escape(str(home)) == str(home):
        yield str(home)
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as plain:
        shutil.copy(home / "dagster.yaml", plain)
        yield plain


def _follow_settings(folder: Path, port: int) -> None:
    """Each run reads ab.yaml anew, but the schedule and the paths are part of the definitions."""
    loaded = settings_of(folder)
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if (settings := settings_of(folder)) != loaded:
            with suppress(OSError, HTTPException):
                _reload_definitions(port)
                loaded = settings


def _reload_definitions(port: int) -> None:
    request = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})
    with closing(HTTPConnection(HOST, port, timeout=300)) as connection:
        connection.request("POST", "/graphql", request, {"Content-Type": "application/json"})
        connection.getresponse().read()
