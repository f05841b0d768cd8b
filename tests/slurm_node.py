"""A real SLURM of one node, on loopback, run as children of the test process."""

import getpass
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.helpers import missing, program, wait_until


def _free_port():
    """Return a free port on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _configuration(folder, host, address):
    """Return a slurm.conf for one node with 4 CPUs, whose state is kept in `folder`."""
    user = getpass.getuser()
    settings = {
        "ClusterName": "tests",
        "SlurmctldHost": f"{host}({address})",
        "SlurmctldPort": _free_port(),
        "SlurmdPort": _free_port(),
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={folder}/munge",
        "SlurmUser": user,
        "SlurmdUser": user,
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder,
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
        "MailProg": "/bin/true",
        "KillWait": 2,
        "NodeName": f"{host} NodeAddr={address} CPUs=4 RealMemory=32000",
        "PartitionName": f"main Nodes={host} Default=YES MaxTime=1-0",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


@contextmanager
def _daemon(*command, env):
    """Run a command in the background during the block."""
    process = subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


class Slurm:
    """Runs SLURM commands on the test's cluster. A call returns the words of the output."""

    def __init__(self, configuration):
        self.env = {"SLURM_CONF": str(configuration)}

    def __call__(self, *command):
        done = subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True)
        return done.stdout.split()

    def jobs(self):
        """Return the ids of the jobs in the queue."""
        return self("squeue", "--noheader", "--format=%i")


@contextmanager
def one_node():
    """Start munge, a controller and one node, and yield a `Slurm` once the node is idle."""
    munged, controller, node = map(program, ("munged", "slurmctld", "slurmd"))
    host = socket.gethostname().partition(".")[0]
    address = socket.gethostbyname(socket.gethostname())
    if not address.startswith("127."):  # the daemons bind to whatever the host's name resolves to
        missing("this host's name does not resolve to loopback")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "slurm.conf").write_text(_configuration(folder, host, address))
        slurm = Slurm(folder / "slurm.conf")
        env = os.environ | slurm.env
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        options = [f"--{name}={folder / file}" for name, file in files.items()]
        stack.enter_context(_daemon(munged, "--foreground", "--force", *options, env=env))
        wait_until((folder / "munge").exists, 20)
        stack.enter_context(_daemon(controller, "-D", env=env))
        wait_until(lambda: "UP" in slurm("scontrol", "ping"), 30)
        stack.enter_context(_daemon(node, "-D", "-N", host, env=env))
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%t") == ["idle"], 60)
        try:
            yield slurm
        finally:
            slurm("scancel", "--me")
            wait_until(lambda: not slurm.jobs(), 30)
