"""A real Slurm of one node, on loopback, with its own key. Its two GPUs are stand-ins."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from user import eventually

_PATH = f"{os.environ['PATH']}:/usr/sbin"
_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
_SETTINGS = """
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu,scratch
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2,scratch:100
PartitionName=all Nodes=ALL Default=YES State=UP
"""
_RESOURCES = """
Name=gpu File=/dev/null
Name=gpu File=/dev/zero
Name=scratch Count=100 Flags=CountOnly
"""


def obstacle():
    """Why it cannot start on this machine, if it cannot."""
    if absent := [name for name in _PROGRAMS if not shutil.which(name, path=_PATH)]:
        return f"{', '.join(absent)} not installed"
    if os.geteuid() != 0:
        return "slurmd needs root"
    # Slurm can be told to listen on the address of the host's name, and on no other.
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        return "the host's name is not 127.0.0.1, so Slurm would listen beyond loopback"
    return None


@contextmanager
def running_slurm():
    """Yields the variables that lead Slurm's commands to it."""
    with ExitStack() as held:
        # Not pytest's folder: a socket's path must be short.
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        variables = {"SLURM_CONF": str(_configure(folder))}
        everything = {"PATH": _PATH, **variables}
        log = held.enter_context((folder / "log").open("w"))

        def start(*command):
            daemon = subprocess.Popen(command, env=everything, stdout=log, stderr=log, cwd=folder)
            held.callback(daemon.wait)
            held.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, env=everything, capture_output=True, text=True).stdout

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        assert eventually((folder / "munge.socket").exists), (folder / "log").read_text()
        start("slurmctld", "-D")
        start("slurmd", "-D")
        is_up = eventually(lambda: ask("sinfo", "--noheader", "--format=%t").strip() == "idle")
        assert is_up, (folder / "log").read_text()
        try:
            yield variables
        finally:
            ask("scancel", "--partition=all")
            eventually(lambda: not ask("squeue", "--noheader"))


def _configure(folder):
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        ports = [each.getsockname()[1] for each in (first, second)]
    host = socket.gethostname().partition(".")[0]
    text = _SETTINGS.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(text)
    (folder / "gres.conf").write_text(_RESOURCES)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    for name in ("state", "spool"):
        (folder / name).mkdir()
    return folder / "slurm.conf"
