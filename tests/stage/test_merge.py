"""A release beside the user's own edits: merged with them, or on a branch."""

import pytest

from support.host import of_type
from support.stages import contents, reasons, refused, release, review, stage

LINES = "".join(f"line {n}\n" for n in range(1, 21))
RUN = "sed -i 's/^line 2$/run/' file"
USER = "sed -i 's/^line 19$/user/' file"
BOTH = LINES.replace("line 2\n", "run\n").replace("line 19\n", "user\n")


@pytest.mark.parametrize("words", [[], ["../bundle"]], ids=["stage", "bundle"])
def test_edits_of_other_lines_are_merged(host, words):
    host.write("file", LINES)
    stage(host, RUN, "--bundle", "../bundle")
    before = review(host, *words)
    host.outside(USER + "; chmod +x file")

    found = review(host, *words)
    assert found["merged"] == ["file"] and found["refusals"] == []
    assert (found["artifact"], found["patch"]) == (before["artifact"], before["patch"])
    assert "file is merged with your edits" in release(host, *words)
    assert contents(host.ws)["file"] == (0o100755, BOTH.encode())
    release(host, *words)
    assert (host.ws / "file").read_text() == BOTH


BURY = "touch -d yesterday file; touch $(seq 200)"


def edit_during_a_run(host, mine):
    client = host.effects("--stage")
    client.sh(RUN)
    host.outside(mine)
    assert client.finish() == 0


@pytest.mark.parametrize("then", ["", "; git commit -qam user"], ids=["edited", "committed"])
def test_edits_from_during_the_run_are_merged_from_gits_version(user, then):
    user.write("file", LINES)
    user.outside(BURY)
    user.make_repository()
    edit_during_a_run(user, USER + then)
    release(user)
    assert (user.ws / "file").read_text() == BOTH


def test_without_git_only_a_recent_file_has_a_version_to_merge_from(user):
    user.write("file", LINES)
    user.outside(BURY)
    edit_during_a_run(user, USER)
    assert "the version that both began with is gone" in refused(user)

    user.write("file", LINES)
    user.outside("touch -d yesterday $(seq 200)")
    edit_during_a_run(user, USER)
    release(user)
    assert (user.ws / "file").read_text() == BOTH


def test_a_new_mode_goes_with_the_users_content(user):
    user.write("file", b"\0base")
    stage(user, "chmod +x file")
    user.write("file", b"\0user")
    release(user)
    assert contents(user.ws)["file"] == (0o100755, b"\0user")


@pytest.mark.parametrize(
    ("base", "mine"), [(LINES, "sed -i 's/^line 2$/user/' file"), ("\0\n" + LINES, USER)]
)
def test_a_real_conflict_stops_all_of_the_release(user, base, mine):
    user.write("file", base)
    user.write("other", LINES)
    stage(user, f"{RUN}; {RUN} other")
    user.outside(f"{mine}; {USER[:-4]} other")
    assert list(reasons(review(user), "refusals")) == ["file"]
    assert "the two edits conflict" in refused(user)
    release(user, "other")
    assert (user.ws / "other").read_text() == BOTH


@pytest.mark.parametrize("words", [[], ["../bundle"]], ids=["stage", "bundle"])
def test_make_rebuilds_what_was_stale(user, words):
    user.write("Makefile", "all: a z\na z: m\n\tcp m $@\n")
    script = "echo old > m; make -s a; sleep 0.05; echo new > m; sleep 0.05; make -s z"
    stage(user, script, "--bundle", "../bundle")
    release(user, *words)
    assert user.outside("make") == "cp m a\n"


def test_a_branch_gets_the_changes_and_nothing_else_moves(host):
    for name in ("file", "gone", "mine"):
        host.write(name, "base\n")
    host.write(".gitignore", "*.o\n")
    host.make_repository()
    run = stage(
        host,
        """echo one > first; git add first; git commit -qm one
        echo run > file; rm gone; mkdir -p d/e; install /dev/null ':a b'; ln -s ../file d/link
        touch d/e/built.o""",
    )
    host.outside("echo user > file; git commit -qam user; echo more > mine; git add mine")
    state = "git status -sb; git ls-files -s; git rev-parse HEAD"
    before = contents(host.ws), host.outside(state)

    release(host, run, "--branch", "try/it", "--check")
    assert host.outside("git branch") == "* main\n"
    release(host, run, "--branch", "try/it")

    assert (contents(host.ws), host.outside(state)) == before
    log = host.outside("git fsck --strict; git log --format='%s, %an' try/it").splitlines()
    assert log == [f"Apply EZAF run {run}, Test User", "one, Test User", "first, Test User"]
    tree = host.outside("git ls-tree -r --format='%(objectmode) %(path)' try/it").splitlines()
    plain = [f"100644 {name}" for name in (".gitignore", "file", "first", "mine")]
    assert sorted(tree) == [*plain, "100755 :a b", "120000 d/link"]
    assert host.outside("git show try/it:file try/it:mine") == "run\nbase\n"
    [record] = of_type(host.records(run), "release")
    assert [ref["name"] for ref in record["refs"]] == ["refs/heads/try/it"]
    assert "exists already" in refused(host, run, "--branch", "try/it")


def test_a_branch_from_a_bundle_reverts_no_commit_of_the_users(user):
    user.write("file", LINES)
    user.make_repository()
    stage(user, RUN, "--bundle", "../bundle")
    user.outside(USER + "; git commit -qam user")
    release(user, "../bundle", "--branch", "new")
    assert user.outside("git status -s; git show new:file") == BOTH


def test_a_branch_that_cannot_be_made_is_refused(user):
    bare = stage(user, "touch file")
    assert "has no repository" in refused(user, bare, "--branch", "new")
    user.write(user.home / ".config/git/attributes", "*.key filter=crypt\n")
    user.make_repository()
    run = stage(user, "echo plain > a.key; touch file")
    for name in ("a..b", "-x", "HEAD", "a\nb", ""):
        assert "no name for a branch" in refused(user, run, f"--branch={name}")
    assert "not both" in refused(user, run, "--branch", "new", "--bundle", "../out")
    assert "a.key needs a git filter" in refused(user, run, "--branch", "new")
    release(user, run, "--branch", "new", ":!a.key")
    assert user.outside("git diff --name-only main new") == "file\n"
