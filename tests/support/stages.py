"""What the tests of the release gate share."""

import json
import os
import re
import stat

SECRET = "tok-MadeUp-9fK2mQ7xW4zR8bN3"

# Each kind of change, in a workspace that furnish() made.
EDITS = r"""
sed -i s/two/2/ text
printf 'a\r\nB\r\nno end' > crlf
printf '\0\1\377new' > binary
rm gone; rm -r old-folder
chmod +x script
mkdir -p new/deep; echo new > new/deep/file; : > new/empty
echo odd > $'new/sp ace "q"\t\xff'; echo spaced > 'new/a b'
rm was-file; mkdir was-file; echo in > was-file/inner
rm -r was-folder; echo flat > was-folder
rm link; echo plain > link
ln -s ../text new/link
mv moved renamed
touch same
"""


def furnish(host):
    files = ["gone", "old-folder/a/b", "script", "was-file", "was-folder/x/y", "moved/f", "same"]
    for name in files:
        host.write(name, f"{name}\n")
    host.write("text", "".join(f"{n}\n" for n in ["one", "two", *range(20)]))
    host.write("crlf", "a\r\nb\r\nno end")
    host.write("binary", b"\0\1old")
    host.outside("ln -s text link")


def contents(top):
    """Everything outside .git: by path, its mode and its bytes."""
    return {path: entry[:2] for path, entry in picture(top).items() if path.split("/")[0] != ".git"}


def picture(top):
    """Everything, with the stamps that any write would move."""
    found = {}
    for path in [top, *top.rglob("*")]:
        info = path.lstat()
        regular = stat.S_ISREG(info.st_mode)
        data = os.readlink(path) if path.is_symlink() else path.read_bytes() if regular else None
        found[str(path.relative_to(top))] = (info.st_mode, data, info.st_ctime_ns, info.st_uid)
    return found


def stage(host, script, *flags, **options):
    """Runs a script on a stage, and returns the run's id."""
    done = host.jailed("set -e; " + script, "--stage", *flags, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return re.search(r"\d{8}-\d{6}-\w+", done.stderr).group()


def review(host, *words, **options):
    done = host.ezaf("diff", "--json", *words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def reasons(found, field):
    return {item["path"]: item["reason"] for item in found[field]}


def release(host, *words, **options):
    done = host.ezaf("release", *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def refused(host, *words, top=None, **options):
    """A release that must fail, and touch nothing. Returns what it said."""
    before = picture(top or host.ws)
    done = host.ezaf("release", *words, **options)
    assert done.returncode == 1, done.stderr
    assert picture(top or host.ws) == before
    return done.stderr
