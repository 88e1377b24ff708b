"""A private SLURM cluster. It has a network of its own, and each node has its own host name and its
own disk, at `local`."""

import contextlib
import shutil
import socket
from pathlib import Path

from harness import PREFIX, Process, run, wait_until

NODES = ["alpha", "beta"]


class Cluster:
    def __init__(self, home, stack):
        self.home, self.stack, self.local = home, stack, home / "local"
        self.local.mkdir()
        home.chmod(0o755)
        self.prefix = shutil.copytree(PREFIX, home / "prefix")  # a checkout may be closed to others
        self.plugin = self.prefix / "lib/sysprof-mpi/spank-sysprof.so"
        self.env = {
            "SLURM_CONF": home / "slurm.conf",
            "OMPI_MCA_btl": "self,vader,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
        network = stack.enter_context(
            Process("unshare", "--net", "sh", "-c", "echo; exec sleep 1d")
        )
        network.stdout.readline()
        self.inside = ["nsenter", f"--net=/proc/{network.pid}/ns/net"]
        # getaddrinfo gives no IPv4 answer to a host whose only address is 127.0.0.1.
        self.run("sh", "-c", "ip link set lo up && ip address add 127.0.0.9/8 dev lo")
        self.write_configuration()
        self.start_daemons()

    def write_configuration(self):
        home = self.home
        settings = {
            "ClusterName": "sysprof",
            "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
            "AuthInfo": f"socket={home}/munge",
            "StateSaveLocation": home,
            "SlurmctldPidFile": home / "controller.pid",
            "SlurmdPidFile": home / "%n.pid",
            "SlurmdLogFile": home / "%n.steps",
            "SlurmdSpoolDir": home / "%n",
            "TmpFS": home / "%n",
            "PlugStackConfig": home / "plugins.conf",
            "MailProg": "/bin/true",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "KillWait": 2,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        for port, node in enumerate(NODES, 16900):
            (home / node).mkdir()
            lines.append(f"NodeName={node} NodeAddr=127.0.0.1 Port={port} CPUs=4")
        lines.append("PartitionName=main Nodes=ALL Default=YES")
        (home / "slurm.conf").write_text("\n".join(lines) + "\n")
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")

    def start_daemon(self, name, script, *namespaces):
        script = f"exec >{self.home}/{name}.log 2>&1; {script}"
        command = [*self.inside, "unshare", *namespaces, "sh", "-ec", script]
        self.stack.enter_context(Process(*command, env=self.env, cwd=self.home))

    def start_daemons(self):
        home = self.home
        run("mungekey", "--create", "--keyfile", home / "munge.key")
        files = " ".join(f"--{kind}-file {home}/munge.{kind}" for kind in ("key", "pid", "seed"))
        self.start_daemon("munge", f"exec munged --foreground --force -S {home}/munge {files}")
        wait_until(Path(home, "munge").exists)
        self.start_daemon("controller", "exec slurmctld -D")
        wait_until(lambda: ":6817" in self.run("ss", "-ltn").out)
        for node in NODES:
            script = f"hostname {node}; mount -t tmpfs none {self.local}; exec slurmd -D -N {node}"
            self.start_daemon(node, script, "--uts", "--mount")
        idle = ["sinfo", "--noheader", "--responding", "--states=idle", "--format=%D"]
        wait_until(lambda: self.run(*idle, status=None).out.strip() == str(len(NODES)))

    def run(self, *command, env=None, **options):
        return run(*self.inside, *command, env={**self.env, **(env or {})}, **options)

    def srun(self, mpi, ranks, *words, **options):
        interface = "--mpi=pmix" if mpi.is_open_mpi else "--mpi=pmi2"
        return self.run(
            "srun", interface, f"-N{min(ranks, len(NODES))}", f"-n{ranks}", *words, **options
        )

    def sbatch(self, *words, become=(), **options):
        """Waits for the job, and returns its number."""
        job = self.run(*become, "sbatch", "--parsable", *words, **options).out.strip()
        self.await_end(job)
        return job

    def await_end(self, job):
        wait_until(lambda: not self.run("squeue", "--noheader", f"--job={job}").out)

    @contextlib.contextmanager
    def with_plugin(self, *arguments):
        stack = self.home / "plugins.conf"
        stack.write_text(f"required {self.plugin} {' '.join(arguments)}\n")
        try:
            yield self
        finally:
            stack.unlink(missing_ok=True)

    def local_files(self):
        listing = self.run("srun", f"-N{len(NODES)}", "find", self.local, "-mindepth", 1)
        return listing.out.split()


@contextlib.contextmanager
def start_cluster(home):
    with contextlib.ExitStack() as stack:
        yield Cluster(home, stack)
