"""The latest run is the one that was last used, and a damaged one is not passed over."""

import re

import pytest

from support.vendor import bash


def converse(user, vendor, *args):
    done = vendor.reply("Done.").run(user, *args)
    assert done.returncode == 0, done.stderr
    return re.search(r"\d{8}-\d{6}-\w+", done.stderr)[0]


def ledger_of(user, run):
    return user.home / f".local/state/ezaf/runs/{run}.ledger"


def go_on(user, vendor):
    return user.ezaf("run", "--continue", "more", env=vendor.reply("Done.").env)


def listed(user):
    return [run["run"] for run in user.runs()]


def test_a_resumed_run_is_the_latest_for_every_command(user, anthropic):
    first = converse(user, anthropic.reply(bash("echo wanted > f")), "--stage", "first")
    converse(user, anthropic.reply(bash("echo rejected > f")), "--stage", "second")
    assert "rejected" in user.ezaf("diff").stdout

    user.ezaf("resume", first, "this one", env=anthropic.reply("Done.").env)

    assert listed(user)[0] == first and "wanted" in user.ezaf("diff").stdout
    assert go_on(user, anthropic).returncode == 0 and "this one" in str(anthropic.requests[-1])
    assert user.ezaf("release", "--yes").returncode == 0
    assert (user.ws / "f").read_text() == "wanted\n"
    user.ezaf("prune", "--keep", "1", "--force")
    assert listed(user) == [first]


def test_a_run_from_when_the_clock_was_ahead_is_not_the_latest(user, anthropic):
    ahead = "20990101-000000-000abcdef"
    earlier = converse(user, anthropic, "earlier")
    state = user.home / ".local/state/ezaf"
    for path in list(state.glob(f"*/{earlier}*")):
        path.rename(str(path).replace(earlier, ahead))
    user.write(state / "last-use", (state / "last-use").read_text().replace(earlier, ahead))

    later = converse(user, anthropic, "later")

    assert listed(user) == [later, ahead]


def test_of_two_runs_at_once_the_one_that_ends_last_is_the_latest(user):
    slow = user.effects()
    slow.sh("true")
    user.inside("true")
    assert slow.finish() == 0

    assert [run["mode"] for run in user.runs()] == ["effects", "exec"]


def test_the_order_outlasts_a_power_cut_and_stays_small(user, anthropic):
    first, second = converse(user, anthropic, "first"), converse(user, anthropic, "second")
    user.ezaf("resume", first, "again", env=anthropic.reply("Done.").env)
    uses = user.home / ".local/state/ezaf/last-use"
    user.write(uses, uses.read_bytes().ljust(64 * 1024 - 1, b"\0"), 0o600)

    third = converse(user, anthropic, "third")

    assert listed(user) == [third, first, second] and uses.stat().st_size < 200


@pytest.mark.parametrize("lost", [0, 20, 100])
def test_a_ledger_that_ends_in_zeros_is_continued(user, anthropic, lost):
    converse(user, anthropic, "older")
    ledger = ledger_of(user, converse(user, anthropic, "newer"))
    data = ledger.read_bytes()
    ledger.write_bytes(data[: len(data) - lost] + bytes(4096))

    done = go_on(user, anthropic)

    assert done.returncode == 0 and "newer" in str(anthropic.requests[-1]), done.stderr
    assert user.ezaf("verify", ledger).returncode == 0


@pytest.mark.parametrize(("at", "elsewhere"), [(0, 1), (30, 1), (-50, 0)])
def test_a_damaged_latest_ledger_is_named(user, anthropic, at, elsewhere):
    other = user.mkdir(user.root / "other")
    converse(user, anthropic, "older")
    converse(user, anthropic, "--workspace", other, "apart")
    run = converse(user, anthropic, "newer")
    data = bytearray(ledger_of(user, run).read_bytes())
    data[at] ^= 1
    ledger_of(user, run).write_bytes(data)

    done = go_on(user, anthropic)

    assert done.returncode == 1 and f"ezaf prune --force {run}" in done.stderr
    assert len(anthropic.requests) == 3
    # Only while its header is sound is it known to be of no concern to another workspace.
    assert user.ezaf("resume", "--workspace", other, env=anthropic.env).returncode == elsewhere
    user.ezaf("prune", "--force", run)
    assert go_on(user, anthropic).returncode == 0 and "older" in str(anthropic.requests[-1])


def test_an_emptied_ledger_is_passed_over_aloud(user, anthropic):
    converse(user, anthropic, "older")
    run = converse(user, anthropic, "newer")
    ledger_of(user, run).write_bytes(b"")

    done = go_on(user, anthropic)

    assert done.returncode == 0 and re.search(f"passing over .*{run}", done.stderr)
