"""A real Slurm with two nodes on loopback.

It runs in namespaces of its own. So its nodes have no network, all its processes end with it, and the folder
`unshared` is another one for the nodes than for the test. The test reaches it through wrappers of Slurm's
commands, which enter its network.
"""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.runner.support import wait_until
from tests.support import write

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
CLIENTS = ("sbatch", "squeue", "scancel", "scontrol", "sinfo")
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/controller.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=10
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=8000
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port=17001
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 Gres=gpu:1
PartitionName=usual Nodes=one,two Default=YES MaxTime=120
PartitionName=cards Nodes=two
PartitionName=urgent Nodes=one,two PriorityTier=10
"""
START = """
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, Slurm resolves no name
mount -t tmpfs none unshared
touch unshared/inside
head -c 256 /dev/urandom >munge.key
chmod 600 munge.key
munged --force --socket="$PWD/munge.socket" --key-file=munge.key --pid-file=munge.pid --log-file=munge.log --seed-file=munge.seed
slurmd -D -N one &
slurmd -D -N two &
slurmctld -D &
wait
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.unshared = folder / "unshared"
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{folder / 'bin'}:{PATH}"}

    def run(self, *command, check=True):
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def jobs(self, states="pending,running"):
        """The id of each job by its title."""
        rows = map(str.split, self.run("squeue", "-h", f"--states={states}", "--format=%j %i").splitlines())
        return {name.partition("@")[0]: id for name, id in rows}

    def empty(self):
        self.run("scancel", "--user=root")
        wait_until(lambda: not self.run("squeue", "-h"))


@contextmanager
def running(folder):
    needed = ("slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter", *CLIENTS)
    if lacking := [name for name in needed if not shutil.which(name, path=PATH)]:
        pytest.skip(f"{lacking[0]} is absent; Debian has slurmctld, slurmd, slurm-client, munge and iproute2")
    isolated = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if os.geteuid() or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("Slurm's nodes need root, with the right to make namespaces")
    cluster = Cluster(folder)
    cluster.unshared.mkdir()
    configuration = CONFIGURATION.format(host=socket.gethostname().partition(".")[0], folder=folder)
    write(folder, {"slurm.conf": configuration, "gres.conf": "NodeName=two Name=gpu File=/dev/null\n"})
    command, environment = [*isolated, "bash", "-c", START], os.environ | cluster.variables
    with (
        (folder / "start.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as daemons,
    ):
        try:
            for name in CLIENTS:
                real = f'{shutil.which(name, path=PATH)} "$@"'
                script = f"[ -e {cluster.unshared}/inside ] && exec {real}\nexec nsenter -t {daemons.pid} -n {real}"
                write(folder, {f"bin/{name}": f"#!/bin/sh\n{script}\n"})
                (folder / "bin" / name).chmod(0o755)
            wait_until(lambda: (folder / "controller.pid").exists() or daemons.poll() is not None)
            assert daemons.poll() is None, (folder / "start.log").read_text()
            wait_until(lambda: cluster.run("sinfo", "-hp", "usual", "-o", "%D %t", check=False) == "2 idle\n")
            yield cluster
        finally:
            daemons.kill()
