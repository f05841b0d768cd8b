"""Run SeaweedFS, a real S3 server, with credentials that exist only for the tests."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

BUCKET, KEY, SECRET = "bucket", "test-key-4c1d", "test-secret-97be02"
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class S3Server:
    """A context manager that runs the server on `host`, with one bucket and its data in `folder`.

    `prefix` is a command that enters another network namespace. `environment` holds the variables
    that a client needs.
    """

    def __init__(self, weed, folder, host="127.0.0.1", prefix=()):
        self.folder, self.prefix = Path(folder), list(prefix)
        (self.folder / "data").mkdir(parents=True)
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        anyone = {"name": "anonymous", "actions": ["Read:public", "List:public", "Read:unlisted"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity, anyone]}))
        ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
        settings = {
            **ports,
            "dir": "data",
            "ip": host,
            "ip.bind": host,
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.electionTimeout": "200ms",
            "master.heartbeatInterval": "50ms",
            "volume.max": 64,
            "volume.minFreeSpace": 0,
        }
        self._command = [weed, "server", "-s3", *(f"-{k}={v}" for k, v in settings.items())]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{host}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": host,
            "no_proxy": host,
        }

    def __enter__(self):
        self.start()
        try:
            self._make_bucket()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start the server, or restart it on the same ports and data."""
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self.prefix + self._command, cwd=self.folder, stdout=log, stderr=log, env={}
            )

    def kill(self):
        """Kill the server without warning."""
        self._process.kill()
        self._process.wait()

    def _make_bucket(self):
        """Create the bucket from a subprocess, which can enter the server's network namespace."""
        command = [*self.prefix, sys.executable, __file__]
        subprocess.run(command, env={**os.environ, **self.environment}, check=True, timeout=120)


def _free_ports(count):
    """Return `count` distinct free ports on loopback."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


if __name__ == "__main__":
    from hankelspan.storage.bucket import Bucket

    Bucket(f"s3://{BUCKET}")._call("create_bucket", ("BucketAlreadyOwnedByYou",), Bucket=BUCKET)
    Bucket(f"s3://{BUCKET}").write("ready", b"yes")
