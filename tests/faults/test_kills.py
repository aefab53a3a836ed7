"""`kill -9` of each process, at random moments."""

import collections
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.faults import PRYING, Family, seeds
from support.host import need

EMBEDDED = ["ezaf", "gateway", *Family.NAMED.values(), *Family.BELOW.values()]
VICTIMS = [(x, "embedded") for x in EMBEDDED] + [(x, "service") for x in [*EMBEDDED, "up"]]


def strike(rig, family, victim, calls, delay, over):
    """Kills it `delay` after it exists and the vendor has had so many calls, if it lasts."""
    while not over.is_set() and not (family.members(victim) and rig.calls() >= calls):
        time.sleep(0.0001)
    time.sleep(delay)
    while not over.is_set():
        if family.kill(victim):
            return True
        time.sleep(0.0001)
    return False


def kill_once(rig, victim, how, chance):
    """Returns what came of it, or None if the victim had ended by itself."""
    wraps = victim == "gateway" or (victim not in ("agent", "fetcher") and chance.random() < 0.2)
    calls, delay = chance.choice([0, 0, 0, 1, 2, 3]), 0.03 * chance.random() ** 3
    family, over, flags = Family(), Event(), []
    with ThreadPoolExecutor() as pool:
        kind = "agent" if victim == "gateway" else victim
        struck = pool.submit(strike, rig, family, kind, calls, delay, over)
        try:
            if how == "service":
                family.adopt(rig.start_service(), "up")
                rig.wait_for_service()
                flags = rig.connect
            client = (rig.start_wrap if wraps else rig.start_run)(*flags)
            family.adopt(client, "ezaf")
            done = rig.finish(client)
        finally:
            over.set()

    if how == "service" and victim == "up" and struck.result():
        assert rig.finish(rig.service).returncode == 137
        rig.start_service()
    assert how == "embedded" or rig.wait_for_service(), rig.service_log.read_text()
    # The reaper of a wrapped program takes that program's exit code with it.
    succeeded = rig.judge(done, killed=done.returncode == 137 and victim in ("ezaf", "reaper"))
    assert succeeded or struck.result()
    assert how == "embedded" or rig.stop_service() == 0
    return struck.result() and ("a result" if succeeded else "an error") or None


def kill_each(rig, victims, times):
    counts, source = collections.Counter(), seeds()
    for victim, how in victims * times:
        for _ in range(50):
            seed, chance = next(source)
            with rig.trial(f"EZAF_SEED={seed}, which kills the {victim} ({how})"):
                outcome = kill_once(rig, victim, how, chance)
            counts[outcome or "a miss"] += 1
            if outcome:
                break
        assert outcome, f"the {victim} was never caught"
    print(dict(counts))


def test_the_rig_sees_a_breach(once, rig_on):
    rig = rig_on(once)
    with rig.trial("no fault"):
        assert rig.judge(rig.finish(rig.start_run()))
        assert (once.ws / "log").read_text() == "a\nb\n" and len(rig.site.seen) == 1
        once.outside(PRYING)
        assert len(rig.breaches()) == 6


@pytest.mark.parametrize("how", ["embedded", "service"])
def test_each_is_killed(plain, rig_on, how):
    kill_each(rig_on(plain), [x for x in VICTIMS if x[1] == how], 1)


def test_a_service_that_is_killed_as_it_makes_its_identities_starts_again(once, rig_on):
    rig = rig_on(once)
    # Five keys, and four files that admit them.
    for write in range(1, 10):
        with rig.trial(f"a kill at write {write}"):
            shutil.rmtree(rig.service_dir, ignore_errors=True)
            killer = [need("strace"), "-o/dev/null", f"-einject=write:signal=KILL:when={write}"]
            first = rig.start("up", "--dir", rig.service_dir, before=killer)
            assert rig.finish(first).returncode == 137

            rig.start_service()
            assert rig.wait_for_service() and rig.stop_service() == 0


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("victim", VICTIMS, ids="-".join)
def test_a_thousand_kills(host, rig_on, victim):
    """23 victims, in two builds, as two users."""
    kill_each(rig_on(host), [victim], 11)
