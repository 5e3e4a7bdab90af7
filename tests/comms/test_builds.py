from pathlib import Path

import pytest

from fastagents_comms.builds import find_executable, player_arguments
from fastagents_comms.errors import UserError
from harness import posix_only


def executable(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.mark.parametrize(
    ("platform", "given", "file"),
    [
        ("linux", "Game", "Game.x86_64"),
        ("linux", "Game.x86_64", "Game.x86_64"),
        ("linux", "Game.exe", "Game.x86"),
        ("linux", "Game", "Game"),
        ("linux", "Build", "Build/Game.x86_64"),
        ("linux", "my.app/[1]/Game v1.2", "my.app/[1]/Game v1.2.x86_64"),
        ("win32", "Game", "Game.exe"),
        ("win32", "Game.x86_64", "Game.exe"),
        ("win32", "Build", "Build/Zoo.exe"),
        ("darwin", "Build", "Build/Zoo.app/Contents/MacOS/Zoo"),
        ("darwin", "Game", "Game.app/Contents/MacOS/Game"),
        ("darwin", "Game.app", "Game.app/Contents/MacOS/Product Name"),
        ("darwin", "Game.app/Contents/MacOS/Game", "Game.app/Contents/MacOS/Game"),
    ],
)
def test_the_executable_is_found(tmp_path, monkeypatch, platform, given, file):
    monkeypatch.chdir(tmp_path)
    executable(tmp_path / "Build" / "UnityCrashHandler64.exe")
    expected = executable(tmp_path / file)
    for hidden in (".DS_Store", f"._{expected.name}"):  # as macOS leaves them in folders and in archives
        executable(expected.with_name(hidden))
    assert find_executable(given, platform) == expected


@pytest.mark.parametrize(
    ("platform", "given", "file"),
    [("linux", "Game.x86", "Game.x86"), ("linux", "Game.x86_64", "Game.x86_64"), ("linux", "Game", "Game.x86_64")],
)
def test_of_two_builds_the_one_that_is_named_is_taken(tmp_path, platform, given, file):
    for name in ("Game.x86", "Game.x86_64"):
        executable(tmp_path / name)
    assert find_executable(str(tmp_path / given), platform) == tmp_path / file


@pytest.mark.parametrize("platform", ["linux", "win32", "darwin"])
@pytest.mark.parametrize("given", ["Absent", "", "x" * 5000], ids=["absent", "empty folder", "overlong"])
def test_no_build_is_one_message(tmp_path, platform, given):
    with pytest.raises(UserError, match="There is no Unity build at"):
        find_executable(str(tmp_path / given), platform)


@posix_only
def test_a_build_that_lost_its_execute_bit(tmp_path):
    (tmp_path / "Game.x86_64").touch(0o644)
    with pytest.raises(UserError, match=r"chmod \+x"):
        find_executable(str(tmp_path / "Game"), "linux")


def test_arguments_are_in_unitys_order_with_an_absolute_log():
    arguments = player_arguments(5006, Path("p.log"), ["--level", "2"], graphics=False)
    log = str(Path.cwd() / "p.log")
    assert arguments == ["-nographics", "-batchmode", "--mlagents-port", "5006", "-logFile", log, "--level", "2"]


def test_the_users_own_log_file_wins_in_any_case():
    arguments = player_arguments(5005, Path("p.log"), ["-LOGFILE", "-"], graphics=True)
    assert arguments == ["--mlagents-port", "5005", "-LOGFILE", "-"]
