"""A runner with a checkout of its own, which returns a bundle."""

import contextlib
import hashlib
import os
import signal

import pytest

from service.test_service import dial
from support.host import KEY, descendants, of_type, until
from support.service import Far, Service
from support.stages import release
from support.vendor import bash


@pytest.fixture
def far(user, anthropic):
    return Far(user, anthropic)


def kept(far):
    return list(far.state.glob("ezaf/checkouts/ezaf/kept/*.bundle"))


def test_a_run_and_its_delegate_work_on_a_copy_and_the_user_releases_it(host, anthropic):
    far = Far(host, anthropic)
    anthropic.reply(bash("echo new > kept; rm src/gone")).reply(("delegate", {"task": "x"}))
    anthropic.reply(bash("cp kept made; git add -A; git commit -qm second")).reply("Child.")
    anthropic.reply("Done.")

    done = host.ezaf("run", *far.flags, *host.policy("default: allow"), "go")

    assert done.returncode == 0 and "and 1 commit" in done.stderr, done.stderr
    for folder in (far.checkout, host.ws):
        assert host.outside("git status -s; git log --format=%s", cwd=folder) == "first\n"
    records = host.records()
    assert (records[0]["runner"], records[0]["workspace"]) == ("ci", str(far.checkout))
    assert "ci" in [record["handler"] for record in of_type(records, "decision")]
    [returned] = host.home.glob(".local/state/ezaf/stages/*/returned")
    digest = hashlib.blake2b(returned.read_bytes(), digest_size=32).hexdigest()
    assert records[-1]["bundle"]["hash"] == digest
    assert "-old\n+new\n" in host.ezaf("diff").stdout
    assert "its copy of that is gone" in host.ezaf("resume", records[0]["run"], "more").stderr
    assert "more is staged" in host.ezaf("release", "made").stderr
    assert "b/made" not in host.ezaf("diff").stdout
    assert host.ezaf("release").returncode == 0
    assert host.outside("git status -s; git log --format=%s; cat made") == "second\nfirst\nnew\n"
    assert "nothing to release" in host.ezaf("release").stderr
    until(lambda: not far.copies())
    far.process.terminate()
    assert far.process.wait(20) == 0


def test_runs_do_not_meet_and_a_bundle_is_written(user, far):
    first = user.effects(*far.flags)
    first.sh("echo first > mine")
    bundle = user.root / "out.bundle"
    script = "pwd; ls ..; cat ../kept; head -c 3000000 /dev/urandom > big"

    seen = user.inside(
        script, *far.flags, "--workspace", user.ws, "--hide", "kept", "--bundle", bundle,
        cwd=user.ws / "src",
    )  # fmt: skip

    assert seen == f"{far.checkout}/src\nkept\nsrc\n"
    assert "only as the run ends" in user.ezaf("diff", user.runs()[-1]["run"]).stderr
    assert first.finish() == 0
    assert user.ezaf("release", bundle).returncode == 0
    assert (user.ws / "src/big").stat().st_size == 3000000 and not (user.ws / "mine").exists()


def test_the_gate_refuses_secrets_and_links_from_a_runner(user, anthropic, far):
    bundle = user.root / "out.bundle"
    user.write(far.checkout / "src/stray", KEY)
    anthropic.reply(bash("cp src/stray key; ln -s /etc/passwd link; touch fine")).reply("Done.")

    done = user.ezaf("run", *far.flags, "--bundle", bundle, "go")

    assert done.returncode == 1 and "holds the secret" in done.stderr and not bundle.exists()
    assert KEY not in user.ezaf("diff").stdout
    assert [user.ezaf("release", name).returncode for name in ("key", "link", "fine")] == [1, 1, 0]


def test_the_client_needs_no_jail(user, far):
    def ezaf(*args):
        return user.call(user.bin / "forbid", "namespaces", user.bin / "ezaf", *args)

    assert ezaf("exec", "--", "true").returncode == 125
    script = "echo new > kept; git commit -qam second"

    assert ezaf("exec", *far.flags, "--", "sh", "-c", script).returncode == 0

    assert "-old\n+new\n" in ezaf("diff").stdout and ezaf("release").returncode == 1
    assert ezaf("release", ":!.git").returncode == 0 and (user.ws / "kept").read_text() == "new\n"


def test_only_whom_the_operator_names_may_use_the_checkout(user, far):
    hers, alice = far.service.add_user("alice")
    _, bob = far.service.add_user("bob", "--root", far.checkout)
    pinned = user.policy("extends: workspace\nrunner: ci")[1]
    _, carol = far.service.add_user("carol", "--user-policy", pinned)

    assert "outside this user's" in user.jailed("true", *alice, "--runner", "ci", cwd=hers).stderr
    assert user.inside("cat kept", *bob, "--runner", "ci", cwd=hers) == "old\n"
    assert user.inside("cat kept; touch x", *carol, "--stage", cwd=hers) == "old\n"
    assert user.ezaf("release", cwd=hers).returncode == 0 and (hers / "x").exists()
    assert "Leave out --ro" in user.jailed("true", *far.flags, "--ro", far.state).stderr
    assert user.inside("pwd", *far.service.connect) == f"{user.ws}\n"
    assert "--only runner" in user.ezaf("up", "--dir", "x", "--checkout", far.checkout).stderr
    assert "no folder" in user.ezaf(*far.argv, "--checkout", far.checkout / "kept").stderr


def test_a_killed_runner_fails_the_run_and_saves_its_changes_at_the_next_start(user, far):
    effects = user.effects(*far.flags)
    effects.sh("touch made; git add made; git commit -qm made")
    names = ("ezaf-checkout", "ezaf-checkouts", "ezaf-monitor")
    ours = [pid for pid, name in descendants(far.process.pid).items() if name in names]
    # First, so that none has the time to tidy up.
    for pid in ours:
        os.kill(pid, signal.SIGSTOP)
    far.process.kill()
    for pid in ours:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    assert effects.process.wait(20) == 1 and len(far.copies()) == 1
    far.start()
    until(lambda: not far.copies())
    [bundle] = kept(far)
    release(user, bundle)
    assert user.outside("git status -s; git log --format=%s; ls made") == "made\nfirst\nmade\n"


@pytest.mark.parametrize("lost", ["client", "router"])
def test_the_runner_keeps_the_changes_when_a_connection_drops(user, far, lost):
    effects = user.effects(*far.flags)
    effects.sh("echo new > kept")
    [copy] = far.copies()

    (effects.process if lost == "client" else far.service.process).kill()

    until(lambda: not far.copies())
    [bundle] = kept(far)
    assert bundle.stem == copy.name
    assert (user.home / ".local/state/ezaf/stages" / bundle.stem).exists()
    release(user, bundle)
    assert (user.ws / "kept").read_text() == "new\n"


def test_what_no_bundle_can_hold_stays_for_a_week_and_the_release_names_it(user, far):
    assert user.jailed("truncate -s 2G huge; touch small", *far.flags).returncode == 0
    assert "never released: huge: it was too large" in release(user)
    until(lambda: kept(far))
    [copy], [bundle] = far.copies(), kept(far)
    user.inside("touch second", *far.flags)
    until(lambda: far.copies() == [copy] and len(kept(far)) == 2)
    assert (copy / "tree/work/huge").exists()

    user.outside(f"touch -d '8 days ago' {copy} {bundle}")
    user.inside("true", *far.flags)
    until(lambda: not far.copies() and not bundle.exists())
    assert len(kept(far)) == 1


@pytest.mark.parametrize(
    "parts, said", [([], "did not return"), ([b"EZAF bundle 1\n", b"junk"], "is damaged")]
)
def test_a_runner_that_returns_no_sound_bundle_fails_the_run(user, parts, said):
    service = Service(user)
    user.ezaf("keygen", "odd", "--role", "runner", "--dir", service.dir)
    service.reload()
    runner = dial(service, "odd")
    runner.send("status", checkout="/nowhere")
    until(lambda: {"odd", "fetcher"} <= set(service.serving()))
    client = user.start("effects", *service.connect, "--runner", "odd")
    run = runner.expect("open")["run"]
    runner.send("opened", run)
    client.stdin.close()
    runner.expect("end")

    for part in parts:
        runner.send("inspect", run, path="", text=part)
    runner.send("ended", run)

    assert client.wait(20) == 1 and said in client.stderr.read().decode()


@pytest.mark.full
def test_what_is_too_large_does_not_cost_a_run_its_edits(user, far):
    done = user.jailed("truncate -s 200M huge; truncate -s 100M large; echo new > kept", *far.flags)

    assert done.returncode == 0 and "did not return huge:" in done.stderr, done.stderr
    assert user.ezaf("release").returncode == 0 and (user.ws / "kept").read_text() == "new\n"
    assert (user.ws / "large").stat().st_size == 100 << 20
    until(lambda: not far.copies())
    release(user, *kept(far))
    assert (user.ws / "huge").stat().st_size == 200 << 20
