"""Debian's Slurm, with two nodes on this machine, and with no systemd, cgroups or database."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from support import wait_for

NODES = ("first", "second")
_IN_PLACE_OF_GPUS = ("null", "zero", "full", "urandom")  # Slurm wants a device file for each


class Cluster:
    def __init__(self, folder):
        self.folder, self.config, self.daemons = folder, folder / "slurm.conf", []
        self._env = os.environ | {"SLURM_CONF": str(self.config)}
        self._env["PATH"] += ":/usr/sbin"

    @classmethod
    @contextlib.contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
            cluster = cls(Path(scratch))
            try:
                cluster._start()
                yield cluster
            finally:
                for daemon in reversed(cluster.daemons):
                    daemon.terminate()
                    daemon.wait()

    def _start(self):
        here, host, user = self.folder, socket.gethostname().partition(".")[0], getpass.getuser()
        here.chmod(0o755)  # munge wants everyone to reach its socket
        settings = {
            "ClusterName": "tests",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmUser": user,
            "SlurmdUser": user,
            "AuthInfo": f"socket={here}/munge",
            "StateSaveLocation": here,
            "SlurmdSpoolDir": here / "%n",
            "SlurmctldPidFile": here / "controller.pid",
            "SlurmdPidFile": here / "%n.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU_Memory",
            "DefMemPerCPU": 1024,
            "GresTypes": "gpu",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
            "SlurmdParameters": "config_overrides",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "ReturnToService": 2,
            "KillWait": 10,
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        for port, node in enumerate(NODES, 6820):
            address = f"NodeHostname={host} NodeAddr=127.0.0.1 Port={port}"
            lines.append(f"NodeName={node} {address} CPUs=24 RealMemory=204800 Gres=gpu:4")
        gpus = [f"Name=gpu File=/dev/{device}\n" for device in _IN_PLACE_OF_GPUS]
        (here / "gres.conf").write_text("".join(gpus))
        lines.append("PartitionName=usual Nodes=ALL Default=YES PriorityTier=1")
        lines.append("PartitionName=urgent Nodes=ALL PriorityTier=2")
        self.config.write_text("\n".join(lines) + "\n")
        self.run("mungekey", "--create", f"--keyfile={here}/key")
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        self._daemon("munged", "--foreground", *(f"--{k}={here / v}" for k, v in files.items()))
        wait_for((here / "munge").exists)
        self._daemon("slurmctld", "-D")
        for node in NODES:
            (here / node).mkdir()
            self._daemon("slurmd", "-D", "-N", node)
        wait_for(self._is_idle)

    def _daemon(self, *command):
        with (self.folder / "daemons.log").open("a") as log:
            self.daemons.append(subprocess.Popen(command, env=self._env, stdout=log, stderr=log))

    def _is_idle(self):
        return self.run("sinfo", "-h", "-p", "usual", "-t", "idle", "-o", "%D").strip() == "2"

    def run(self, *command):
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout

    def jobs(self):
        """Those that have not ended, each as its number and its state."""
        return [line.split() for line in self.run("squeue", "-h", "-o", "%i %T").splitlines()]

    def clear(self):
        self.run("scancel", "--me")
        for node in NODES:
            self.run("scontrol", "update", f"NodeName={node}", "State=RESUME")
        wait_for(lambda: not self.jobs() and self._is_idle())
