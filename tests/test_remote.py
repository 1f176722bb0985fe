"""`train --on` against a real OpenSSH server on loopback, behind a relay that can be cut."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import onelook
from onelook import OnelookError, Run
from onelook.api.progress import RunDisplay
from onelook.remote.connection import Address
from onelook.remote.server import Server

from .making import QUICK, SMALL_CFG, free_port, of_kind, random_weights, tree_hash, write

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Relay:
    def __init__(self, port):
        self.listener, self.sockets, self.sent = socket.create_server(("127.0.0.1", 0)), [], 0
        self.port, self.cut_after = self.listener.getsockname()[1], None
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self):
        for end in self.sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.sockets += ends
                for pair, up in ((ends, True), (ends[::-1], False)):
                    threading.Thread(target=self._pass, args=(*pair, up), daemon=True).start()

    def _pass(self, source, sink, up):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
                self.sent += up * len(data)
                if self.cut_after and self.sent > self.cut_after:
                    self.cut_after = self.cut()
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    if not SSHD:
        pytest.skip("needs an OpenSSH server")
    home, port = tmp_path_factory.mktemp("ssh"), free_port()
    for key in ("host", "user", "other"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True
        )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = f"""ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nPidFile none\nStrictModes no
        AuthorizedKeysFile {home}/user.pub
        PasswordAuthentication no\nKbdInteractiveAuthentication no
        ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"
        SetEnv PIP_NO_INDEX=1 HF_HUB_OFFLINE=1\n"""
    with subprocess.Popen(
        [SSHD, "-D", "-e", "-f", write(home / "sshd", settings)], stderr=subprocess.PIPE
    ) as server:
        assert b"listening" in server.stderr.readline()
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield home, port
        server.terminate()


@pytest.fixture
def relay(sshd, tmp_path, monkeypatch):
    home, relay = sshd[0], Relay(sshd[1])
    known = write(tmp_path / "known", f"[127.0.0.1]:{relay.port} {(home / 'host.pub').read_text()}")
    settings = f"""Host gpu\nHostName 127.0.0.1\nPort {relay.port}\nHost *
        IdentityFile {shutil.copy(home / "user", tmp_path)}
        IdentitiesOnly yes\nUserKnownHostsFile {known}\nStrictHostKeyChecking yes\n"""
    monkeypatch.setenv("ONELOOK_SSH", f"ssh -F {write(tmp_path / 'config', settings)}")
    relay.address = f"gpu:{home}/数据 $(touch pwned)"
    yield relay
    relay.listener.close()
    relay.cut()


def on_first(monkeypatch, kind, act):
    show, done = RunDisplay.__call__, []

    def watched(display, event):
        if event["event"] == kind and not done:
            done.append(None)
            act()
        show(display, event)

    monkeypatch.setattr(RunDisplay, "__call__", watched)


def test_a_run_survives_cuts_and_a_second_uploads_no_picture(relay, real_data, monkeypatch, caplog):
    data, options = real_data / "raccoon", QUICK | {"epochs": 4, "device": "cpu", "threads": 1}
    relay.cut_after = 3_000_000  # in the middle of the upload
    on_first(monkeypatch, "step", relay.cut)
    run = onelook.train(data, on=relay.address, remote_python=sys.executable, **options)
    assert caplog.text.count("connection was lost") == 2 and caplog.text.count("100%  AP") == 1
    here = onelook.train(data, **options)
    assert tree_hash(run.folder).keys() == tree_hash(here.folder).keys()
    assert run.model.read_bytes() == here.model.read_bytes() and run.split() == here.split()

    before = relay.sent
    caplog.clear()
    onelook.train(data, on=relay.address, remote_python=sys.executable, **QUICK)
    assert "Uploaded 0 pictures" in caplog.text and "Setting up" not in caplog.text
    assert relay.sent - before < 300_000 < 3_000_000 < before


def test_a_job_outlives_its_client_and_is_stopped_fetched_and_resumed(
    relay, blocks, monkeypatch, cli, tmp_path
):
    data = shutil.copytree(blocks, tmp_path / "it's; $(touch pwned) 积木")
    random_weights(cfg := write(Path("a b.cfg"), SMALL_CFG), Path("a b.weights"))
    on_first(monkeypatch, "step", lambda: signal.raise_signal(signal.SIGINT))
    flags = [
        "--on",
        relay.address,
        "--remote-python",
        sys.executable,
        "-m",
        cfg,
        "--epochs",
        60,
        "--threads",
        1,
    ]
    said = cli("train", data, *flags, fails=True).err
    assert "Loaded from a b.weights" in said and "goes on without you" in said
    job = cli("remote", "list", relay.address, "--json").json[-1]
    assert (job["name"], job["state"]) == (data.name, "running")

    assert "stopped" in cli("remote", "stop", relay.address).out
    cli("remote", "fetch", relay.address, job["job"], "--out", "part")
    assert of_kind(Run(Path("part")), "interrupted") and onelook.Detector.load("part").classes
    assert (
        "already exists" in cli("remote", "follow", relay.address, "--out", "part", fails=True).err
    )
    assert "another --rate" in cli("train", data, *flags, "--resume", "--rate", 1, fails=True).err
    cli("train", data, *flags, "--resume", "--out", "whole")
    assert Run(Path("whole")).is_finished and of_kind(Run(Path("whole")), "resumed")
    cli("remote", "follow", relay.address, "--out", "again")
    assert tree_hash(Path("again")) == tree_hash(Path("whole"))
    assert not (Path.home() / "pwned").exists() and not list(tmp_path.parent.rglob("pwned"))


def test_a_failure_on_the_server_is_shown_here(relay, blocks, cli):
    said = cli(
        "train", blocks, "--on", relay.address, "--remote-python", "no-python", fails=True
    ).err
    assert "no Python of 3.11" in said and "The job failed" in said and not Path("runs").exists()


def test_a_changed_host_key_is_refused(relay, sshd, tmp_path):
    write(tmp_path / "known", f"[127.0.0.1]:{relay.port} {(sshd[0] / 'other.pub').read_text()}")
    with pytest.raises(OnelookError, match="Host key verification failed"):
        Server(relay.address)


def test_ssh_itself_asks_for_a_secret_and_takes_a_port(relay, tmp_path, monkeypatch):
    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-P", "", "-N", "open sesame", "-f", tmp_path / "user"],
        check=True,
    )
    (asker := write(tmp_path / "ask", "#!/bin/sh\necho open sesame")).chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with Server(f"{getpass.getuser()}@127.0.0.1:{relay.port}:{tmp_path}") as server:
        assert server.ask("jobs") == []


def test_a_server_s_file_names_cannot_leave_the_run_folder(relay, monkeypatch, tmp_path):
    with Server(relay.address) as server:
        monkeypatch.setattr(server, "ask", lambda *_, **__: ["..\\evil"])
        with pytest.raises(OnelookError, match="refused"):
            server.fetch("job", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("text", ["-oProxyCommand=x", "a b", "", "user@-x", "host:dir"])
def test_what_is_no_address_never_reaches_ssh(text):
    with pytest.raises(OnelookError, match="not a server"):
        Address.parse(text)
