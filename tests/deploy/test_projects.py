"""Real projects with real toolchains, and EZAF as a new user gets it. Run by `tests/run --full`."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.host import TOP, need

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

PROJECTS = {
    "pytest": (
        "/usr/bin/python3 -m pytest -q",
        "1 passed",
        {"test_it.py": "def test_it(tmp_path, capfd):\n    (tmp_path / 'x').write_text('x')\n"},
    ),
    "npm": (
        "npm install --offline --no-audit && npm test",
        "pass 1",
        {
            "package.json": '{"scripts": {"test":"node --test"}, "dependencies": {"dep":"./dep"}}',
            "dep/package.json": '{"name": "dep", "version": "1.0.0"}',
            "dep/index.js": "module.exports = 42",
            "it.test.js": "require('node:test')('it', () => require('assert')(require('dep')))",
        },
    ),
    "cargo": (
        "cargo test",
        "1 passed",
        {
            "Cargo.toml": '[package]\nname = "it"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "#[test]\nfn it() { std::thread::spawn(|| ()).join().unwrap() }\n",
        },
    ),
    "go": (
        "go test -v ./...",
        "--- PASS",
        {
            "go.mod": "module it\n\ngo 1.19\n",
            "it_test.go": """package it
import ("net/http"; "net/http/httptest"; "testing")
func TestIt(t *testing.T) {
    server := httptest.NewServer(http.NotFoundHandler())
    if _, err := http.Get(server.URL); err != nil { t.Fatal(err) }
}""",
        },
    ),
}


def use_toolchain(host, program):
    folder = Path(need(program)).parent
    if host.uid != os.geteuid() and not all(x.stat().st_mode & 1 for x in folder.parents):
        pytest.skip(f"{program} is installed where only root can run it")
    host.env["PATH"] = f"{folder}:{host.env['PATH']}"


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_project(plain, tool):
    command, success, files = PROJECTS[tool]
    if tool != "pytest":
        use_toolchain(plain, tool)
    for name, text in files.items():
        plain.write(name, text)

    done = plain.jailed(command, timeout=600)

    assert done.returncode == 0 and success in done.stdout, done.stdout + done.stderr
    assert "ezaf:" not in done.stderr


def test_chromium_renders_a_page(plain):
    use_toolchain(plain, "chromium")
    plain.write("page.html", "<script>document.write('<h1>' + 6 * 7 + '</h1>')</script>")
    quiet = "--disable-background-networking --disable-component-update --no-first-run"
    chromium = f"chromium --headless --disable-gpu {quiet} --window-size=640,480"

    assert "<h1>42</h1>" in plain.inside(f"{chromium} --no-sandbox --dump-dom page.html")
    plain.inside(f"{chromium} --no-sandbox --screenshot=page.png page.html")
    assert struct.unpack(">I", (plain.ws / "page.png").read_bytes()[16:20]) == (640,)
    assert "Give Chromium --no-sandbox" in plain.jailed(f"{chromium} --dump-dom page.html").stderr


def clone(host, target):
    names = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=TOP)
    for name in filter(None, names.decode().split("\0")):
        if (TOP / name).exists():
            host.write(
                target / name, (TOP / name).read_bytes(), (TOP / name).stat().st_mode & 0o777
            )


def test_ezaf_builds_and_passes_its_unit_tests_in_its_own_jail(plain):
    clone(plain, plain.ws)

    done = plain.jailed("meson setup b -Dtests=true && ninja -C b && meson test -C b", timeout=1000)

    assert done.returncode == 0 and "Fail: 0" in " ".join(done.stdout.split()), done.stdout
    assert "in another jail" in plain.jailed("b/ezaf exec --ledger /tmp/l true").stderr


def test_quickstart_and_install(plain):
    checkout, prefix = plain.root / "checkout", plain.root / "prefix"
    clone(plain, checkout)
    plain.env["PATH"] = "/usr/bin:/bin"

    done = plain.call(checkout / "deploy/quickstart", timeout=1000)
    assert done.returncode == 0 and "the test passes" in done.stderr, done.stderr
    assert plain.call(checkout / "deploy/quickstart", "exec", "pwd").stdout == f"{plain.ws}\n"

    build = checkout / "build/release"
    plain.outside(
        f"meson configure {build} --prefix {prefix}; meson install -C {build}", timeout=1000
    )
    shutil.rmtree(checkout)
    plain.outside(f"ln -s {prefix}/bin/ezaf ~/ezaf")
    done = plain.call(plain.home / "ezaf", "demo")
    assert done.returncode == 0 and "the test passes" in done.stderr, done.stderr
