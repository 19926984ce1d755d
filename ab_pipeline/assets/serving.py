"""Serves Dagster's UI and daemon for one project."""

import json
import os
import runpy
import signal
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from ab_pipeline.assets.launch import open_instance
from ab_pipeline.assets.project import PROJECT_VARIABLE
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.watching import schedule_of
from ab_pipeline.pipeline.workspace import dagster_home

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
    os.environ.update({PROJECT_VARIABLE: str(folder), "DAGSTER_HOME": str(home)})
    # Dagster imports from its working folder, which must not be the user's.
    os.chdir(home)
    threading.Thread(target=_follow_schedule, args=(folder, port), daemon=True).start()
    # Dagster gives SIGTERM the handler of SIGINT, which a script's background job ignores.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["dagster", "dev", "-m", "ab_pipeline.definitions", "-h", HOST, "-p", str(port)]
    runpy.run_module("dagster", run_name="__main__")


def _follow_schedule(folder: Path, port: int) -> None:
    """Each run reads ab.yaml anew, but a schedule is part of the definitions that Dagster loads."""
    loaded = schedule_of(folder)
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if (schedule := schedule_of(folder)) != loaded:
            with suppress(OSError, HTTPException):
                _reload_definitions(port)
                loaded = schedule


def _reload_definitions(port: int) -> None:
    request = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})
    with closing(HTTPConnection(HOST, port, timeout=300)) as connection:
        connection.request("POST", "/graphql", request, {"Content-Type": "application/json"})
        connection.getresponse().read()
