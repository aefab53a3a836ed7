"""An edit or a write that is answered `ok` is in the file, and all else about the file stays."""

import fcntl
import os
import struct

import pytest

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
CHANGES = [("fs.edit", {"old": "old", "new": "new"}), ("fs.write", {"text": "new\n"})]


def acl_for(uid):
    """The owner and one other user may write, and the group may do nothing."""
    entries = [(0x01, 6, -1), (0x02, 6, uid), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def metadata(path):
    info = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return info.st_mode, info.st_uid, info.st_gid, info.st_nlink, attributes


@pytest.mark.parametrize("linked", [False, True])
def test_runs_that_edit_one_file_at_once_lose_nothing(user, linked):
    file = user.write("a", "".join(f"<{n} todo>\n" for n in range(300)) + "." * 300000)
    user.outside("mkdir sub; " + ("ln a sub/b" if linked else "ln -s ../a sub/b"))
    runs = [(user.effects(), path) for path in ("a", "sub/b", "a")]
    for effects, path in runs:
        effects.value("fs.stat", path=path)

    asked = []
    for n in range(300):
        effects, path = runs[n % 3]
        asked += [(effects, effects.request("fs.edit", path=path, old=f"<{n} todo", new="<done"))]

    assert {effects.result(id)["status"] for effects, id in asked} == {"ok"}
    assert file.read_text() == "<done>\n" * 300 + "." * 300000


def test_a_file_that_another_program_has_locked(user):
    file = user.write("file", "old\n")
    effects = user.effects()

    with open(file) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        result = effects.do("fs.edit", path="file", old="old", new="new")
    assert result["code"] == "EBUSY" and "locked" in result["reason"]
    assert effects.value("fs.edit", path="file", old="old", new="new")["replaced"] == 1


def test_a_write_does_not_undo_what_its_run_has_not_read(user):
    file = user.write("file", "one\ntwo\n")
    mine, theirs = user.effects(), user.effects()
    mine.value("fs.read", path="file")
    mine.sh("true")
    theirs.value("fs.edit", path="file", old="two", new="2")
    mine.value("fs.edit", path="file", old="one", new="uno")

    result = mine.do("fs.write", path=str(file), text="1\ntwo\n")
    assert result["code"] == "ESTALE" and file.read_text() == "uno\n2\n"

    mine.value("fs.read", path="./file")
    mine.value("fs.write", path="file", text="1\n2\n")
    mine.value("fs.edit", path="file", old="1", new="one")
    mine.value("fs.write", path="file", text="its own edits are no obstacle\n")
    mine.sh("echo nor are its commands >>file")
    mine.value("fs.write", path="file", text="last\n")
    assert file.read_text() == "last\n"


@pytest.mark.parametrize(("effect", "args"), CHANGES)
def test_a_change_keeps_all_but_the_contents(host, effect, args):
    names = ["acl", "tagged", "plain", "heir/plain", "shared/grouped"]
    files = {name: host.write(name, "old\n", 0o640) for name in names}
    os.setxattr(files["acl"], ACL, acl_for(4321))
    os.setxattr(files["tagged"], "user.origin", b"somewhere")
    os.setxattr(host.ws / "heir", DEFAULT_ACL, acl_for(4321))
    # In the jail, these two groups look the same.
    if os.geteuid() == 0 and not host.is_root:
        os.chown(host.ws / "shared", -1, 4321)
        (host.ws / "shared").chmod(0o2755)
        os.chown(files["shared/grouped"], -1, 4322)
    before = {name: metadata(file) for name, file in files.items()}
    effects = host.effects()

    with open(files["tagged"]) as reader:
        for name in names:
            effects.value(effect, path=name, **args)
        assert reader.read() == "old\n", "it was not replaced atomically"

    assert {file.read_text() for file in files.values()} == {"new\n"}
    assert {name: metadata(file) for name, file in files.items()} == before


def test_a_running_program_can_be_replaced(user):
    user.outside("cp /bin/sleep program")
    user.spawn(user.ws / "program", "100")

    user.effects().value("fs.write", path="program", text="new")
    assert (user.ws / "program").read_text() == "new"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_an_edit_is_made_in_the_files_encoding(user, encoding):
    file = user.write("file", "\ufeffa = é\r\nb = \u6100\r\n".encode(encoding))

    value = user.effects().value("fs.edit", path="file", old="a = é\n", new="a = 🙂\nc\n")

    assert file.read_bytes() == "\ufeffa = 🙂\r\nc\r\nb = \u6100\r\n".encode(encoding)
    assert value == {"replaced": 1, "size": file.stat().st_size}


def test_an_edit_that_would_mix_encodings_is_refused(user):
    effects = user.effects()

    for content in [
        *("x = é\n".encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32", "latin-1")),
        "x\n".encode("utf-16") + b"\0",
        "x\ud800\n".encode("utf-16", "surrogatepass"),
    ]:
        file = user.write("file", content)
        assert effects.do("fs.edit", path="file", old="x", new="ü")["code"] == "EILSEQ"
        assert file.read_bytes() == content
