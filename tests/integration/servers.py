"""Start a server on loopback, wait for it, and leave nothing of it behind."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import sqlalchemy

KEY, SECRET, PASSWORD = "dummy-access-key", "dummy-secret-key", "dummy-password"
PATIENCE_SECONDS = 480
INSTALLED = Path(__file__).parents[2] / ".services" / "bin"


def wait_for(condition, what):
    """The first true answer. Only a test that is going to fail waits for long."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.3)
    return answer


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(INSTALLED), *debian]))
    assert found, f"{name} is not on PATH; run .ci/install-services"
    return found


@contextmanager
def running(command, log, port=None, **options):
    """A process in a group of its own, all of which is killed at the end."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        if port:
            wait_for(lambda: listens(port) or process.poll() is not None, f"{command[0]} to listen")
            assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def succeeds(call):
    with suppress(Exception):
        call()
        return True


class S3:
    """MinIO, which can be stopped and started again on the same port."""

    def __init__(self, folder):
        self.folder, self.port, self._stack = folder, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}"
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=self.url, **keys)

    def start(self):
        env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        options = ["--quiet", "--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder / "certs"]
        command = [program("minio"), "server", *options, self.folder / "data"]
        self.process = self._stack.enter_context(running(command, self.folder / "log", self.port, env=os.environ | env))
        wait_for(lambda: succeeds(self.client.list_buckets), "MinIO")

    def stop(self):
        self.process.kill()
        self._stack.close()


@contextmanager
def postgresql():
    """Gives its URL without a database, and an engine."""
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user["user"])
        options = ["--username=sediment", "--auth=md5", f"--pwfile={folder / 'password'}", "--no-sync", "--no-locale"]
        subprocess.run(
            [program("initdb"), *options, "-E", "UTF8", folder / "data"], check=True, capture_output=True, **user
        )
        command = [program("postgres"), "-D", folder / "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, folder / "log", port, **user):
            url = f"postgresql://sediment:{PASSWORD}@127.0.0.1:{port}"
            engine = sqlalchemy.create_engine(
                f"{url}/postgres", isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
            )
            wait_for(lambda: succeeds(lambda: engine.connect().close()), "PostgreSQL")
            yield url, engine
