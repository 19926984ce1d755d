"""A PostgreSQL server and an S3 server on 127.0.0.1, and a relay that can cut a connection."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PASSWORD = "tr0ub4dor-and-3"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def url(port, password=PASSWORD):
    return f"postgresql://analyst:{password}@127.0.0.1:{port}/postgres"


@contextmanager
def postgres():
    """Yields the port. The server refuses to run as root, so root runs it as `postgres`."""
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [POSTGRES / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-N", "-EUTF8", "-Uanalyst", "-Ascram-sha-256", "--pwfile=password")
        port = free_port()
        options = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=Asia/Tokyo -c max_wal_size=4GB"
        call("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield port
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def s3():
    """Yields the variables that lead every client to the server, and to nothing else."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield s3_variables(server.get_host_and_port()[1])
    finally:
        server.stop()


def s3_variables(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "key-id-of-the-tests",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_with_expired_keys():
    """Answers every request as S3 does once a token has expired, with the key quoted."""
    body = (
        "<Error><Code>ExpiredToken</Code>"
        f"<Message>The provided token has expired. {PASSWORD}</Message></Error>"
    ).encode()

    class Refusal(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(400)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield s3_variables(server.server_port)
        server.shutdown()


def execute(address, *statements):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


@contextmanager
def relay(port, most_bytes):
    """Yields a port that leads to `port`, and hangs up once so many bytes of rows have passed."""

    def carry(source, target, left):
        has_rows = False
        with suppress(OSError):
            while (data := source.recv(8192)) and left > 0:
                has_rows = has_rows or b"PGCOPY" in data
                left -= len(data) * has_rows
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far, float("inf")), (far, near, most_bytes)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)
