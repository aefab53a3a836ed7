"""Kubernetes' control plane in a network namespace of its own, and a stand-in for a kubelet."""

import base64
import json
import re
import socket
import subprocess

from support.conda import programs_of
from support.host import need, until

TOKEN = "made-up-admin-token"
CONTROLLERS = "deployment,replicaset,job,serviceaccount"


class Cluster:
    def __init__(self, folder):
        self.folder, self.bin, self.started = folder, programs_of("kubernetes"), []
        self.env = {"HOME": str(folder), "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
        self.enter = []

    def spawn(self, name, *argv, **options):
        with (self.folder / f"{name}.log").open("w") as log:
            options = {"stdout": log, "stderr": log, "env": self.env, "cwd": self.folder} | options
            self.started.append(subprocess.Popen([*self.enter, *argv], **options))
        return self.started[-1]

    def start(self):
        script = "ip link set lo up && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = self.spawn("namespace", need("unshare"), "-rn", "sh", "-c", script, **pipes)
        assert holder.stdout.readline() == b"up\n"
        self.enter = ["nsenter", f"--target={holder.pid}", "-U", "-n", "--preserve-credentials"]
        assert self.spawn("key", need("openssl"), "genrsa", "-out", "accounts.key").wait() == 0
        (self.folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
        server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "config").write_text(json.dumps(config))
        self.spawn("etcd", self.bin / "etcd")
        api = self.spawn(
            "api",
            self.bin / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certificates",
            "--token-auth-file=tokens",
            "--service-account-issuer=https://localhost",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        ready = ["get", "--raw=/readyz"]
        until(lambda: api.poll() is not None or self.call(*ready).returncode == 0, 120)
        assert api.poll() is None, (self.folder / "api.log").read_text()[-2000:]
        flags = ["--kubeconfig=config", "--leader-elect=false", "--secure-port=0"]
        manager = self.bin / "kube-controller-manager"
        self.spawn("controllers", manager, *flags, f"--controllers={CONTROLLERS}")

    def call(self, *args, input=""):
        argv = [*self.enter, self.bin / "kubectl", "--kubeconfig=config", *args]
        options = {"env": self.env, "cwd": self.folder, "capture_output": True, "text": True}
        return subprocess.run(argv, input=input, **options)

    def kubectl(self, *args, **options):
        done = self.call(*args, **options)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        return done.stdout

    def get(self, *what):
        return json.loads(self.kubectl("get", "--namespace=ezaf", "--output=json", *what))

    def close(self):
        for process in reversed(self.started):
            process.kill()
            process.wait()


class Node:
    """
    Runs a container's command under bubblewrap, with its variables and only its own volumes. The
    host's /usr and loopback stand for the image and the network.
    """

    def __init__(self, host, cluster):
        self.host, self.cluster = host, cluster
        self.hosts = host.write(host.root / "hosts", "127.0.0.1 localhost ezaf-router\n")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def claim(self, name):
        return self.host.mkdir(self.host.root / "claims" / name)

    def volume(self, pod, name):
        [volume] = [x for x in pod["spec"]["volumes"] if x["name"] == name]
        if "persistentVolumeClaim" in volume:
            return self.claim(volume["persistentVolumeClaim"]["claimName"])
        folder, files = self.host.mkdir(self.host.root / pod["metadata"]["name"] / name), {}
        if "secret" in volume:
            data = self.cluster.get("secret", volume["secret"]["secretName"])["data"]
            files = {key: base64.b64decode(value) for key, value in data.items()}
        if "configMap" in volume:
            files = self.cluster.get("configmap", volume["configMap"]["name"])["data"]
        for key, content in files.items():
            self.host.write(folder / key, content, 0o600)
        return folder

    def start(self, pod, container, *more):
        env = {"HOME": "/home/agent", "PATH": "/usr/bin:/opt/ezaf"}

        def expand(word):
            word = word.replace("0.0.0.0:", "127.0.0.1:").replace(":7400", f":{self.port}")
            word = word.replace("/usr/bin/ezaf", "/opt/ezaf/ezaf")
            return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], word)

        for item in container.get("env", []):
            field = item.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[item["name"]] = (
                pod["metadata"]["annotations"][field.split("'")[1]]
                if field
                else expand(item["value"])
            )
        argv = [need("bwrap"), "--unshare-user", "--uid", "1000", "--gid", "1000"]
        argv += ["--die-with-parent", "--ro-bind", "/usr", "/usr", "--dir", env["HOME"]]
        for name in ("bin", "lib", "lib64"):
            argv += ["--symlink", f"usr/{name}", f"/{name}"]
        argv += ["--ro-bind", self.host.bin, "/opt/ezaf", "--ro-bind", self.hosts, "/etc/hosts"]
        argv += ["--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp"]
        for mount in container["volumeMounts"]:
            how = "--ro-bind" if mount.get("readOnly") else "--bind"
            argv += [how, self.volume(pod, mount["name"]), mount["mountPath"]]
        argv += ["--remount-ro", "/", *map(expand, container["command"] + container["args"])]
        with (self.host.root / f"{pod['metadata']['name']}.log").open("a") as log:
            return self.host.spawn(*argv, *more, env=env, stdout=log, stderr=log)

    def logs(self):
        return "".join(f"{x.name}:\n{x.read_text()}" for x in sorted(self.host.root.glob("*.log")))
