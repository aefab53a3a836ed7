"""What the tests of checkpoints share."""

import re

from support.stages import picture


def direct(host, script, *flags, **options):
    """Runs a script on the workspace itself, with checkpoints, and returns the run's id."""
    done = host.jailed("set -e; " + script, "--checkpoint", *flags, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return host.ledgers()[-1].stem


def whole(top):
    """Everything, .git too: by path, its mode, its bytes and its owner."""
    return {path: (mode, data, uid) for path, (mode, data, _, uid) in picture(top).items()}


def undo(host, *words, **options):
    done = host.ezaf("undo", "--yes", *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def undo_refused(host, *words):
    """An undo that must fail, and touch nothing. Returns what it said."""
    before = picture(host.ws)
    done = host.ezaf("undo", *words)
    assert done.returncode == 1, done.stderr
    assert picture(host.ws) == before
    return done.stderr


def stored(host):
    """The files that hold contents, of all workspaces."""
    return list(host.home.glob(".local/state/ezaf/checkpoints/*/contents/*"))


def is_stored(host, data):
    return any(path.read_bytes() == data for path in stored(host))


def stat(host, *words):
    done = host.ezaf("diff", "--stat", *words)
    assert done.returncode == 0, done.stderr
    return [re.sub(" +", " ", line) for line in done.stdout.splitlines()]
