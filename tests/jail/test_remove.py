"""A recursive fs.remove is held to the policy's rules about all that it would remove."""

import pytest


def policy(user, path, action="deny"):
    rule = f"{{effect: 'fs.*', path: '{path}', action: {action}, reason: it is dear}}"
    return user.policy(f"extends: workspace\nrules: [{rule}]")


@pytest.mark.parametrize("pattern", ["top/mid/keep", "top/mid/keep/*", "*.pem", "{ws}/*/keep"])
def test_a_denied_path_under_a_removed_folder(user, pattern):
    files = [user.write(name, "x") for name in ("top/a", "top/mid/keep/k.pem", "top/z/z")]
    effects = user.effects(*policy(user, pattern.format(ws=user.ws)))

    for path in ("top", "top/", "./top/z/../mid", str(user.ws / "top")):
        result = effects.do("fs.remove", path=path, recursive=True)
        assert result["status"] == "denied" and "keep" in result["reason"]
        assert "it is dear" in result["reason"] and all(file.exists() for file in files)

    effects.value("fs.remove", path="top/z", recursive=True)
    assert not (user.ws / "top/z").exists()
    assert effects.do("fs.remove", path="gone", recursive=True)["code"] == "ENOENT"


def test_a_path_that_needs_approval_under_a_removed_folder(user):
    file = user.write("top/keep/file", "x")
    effects = user.effects(*policy(user, "top/keep", "ask"), "--yes")

    result = effects.do("fs.remove", path="top", recursive=True)
    assert result["status"] == "denied" and "by its name" in result["reason"] and file.exists()

    effects.value("fs.remove", path="top/keep", recursive=True)
    effects.value("fs.remove", path="top", recursive=True)
    assert not list(user.ws.iterdir())
