"""What of a build is sent to a node, and how it is kept there."""

import os
import shutil

import pytest

from fastagents.cluster import builds
from fastagents.cluster.builds import find_build
from fastagents.cluster.cache import Cache, cache_folder
from fastagents_comms.errors import UserError
from harness import files_under, posix_only

ELF, EXE, MACH_O = b"\x7fELF-game", b"MZ-game", b"\xcf\xfa\xed\xfe-game"
LINUX = {"Game.x86_64": ELF, "Game_Data/level0": b"0" * 50, "Game_Data/empty": b"", "UnityPlayer.so": b"engine"}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def found(path, platform="linux"):
    return find_build(str(path), platform, path / "results")


def names(build):
    return {entry.name for entry in build.entries if not entry.is_folder}


def send(build, cache):
    arrival = cache.receive(build, build.digest)
    for piece in build.pieces(build.folder):
        arrival.add(piece)
    return arrival.finish()


def test_an_executable_takes_only_unitys_files_along(tmp_path):
    write(tmp_path, LINUX | {"taxes.pdf": b"", "Other_Data/level0": b"", "Game_BurstDebugInformation_DoNotShip/a": b""})
    assert names(found(tmp_path / "Game.x86_64")) == set(LINUX)
    assert names(found(write(tmp_path, {"start.sh": b"#!/bin/sh"}) / "start.sh")) == {"start.sh"}


def test_a_named_folder_goes_whole_but_for_results_and_debug_files(tmp_path):
    write(tmp_path, LINUX | {"tracks.json": b"[]", "results/run/a.pt": b"", "Game_DoNotShip/a": b""})
    assert names(found(tmp_path)) == {*LINUX, "tracks.json"}


def test_each_system_gets_its_own_build(tmp_path):
    app = {"Game.app/Contents/MacOS/Game": MACH_O, "Game.app/Contents/Info.plist": b""}
    write(tmp_path, LINUX | app | {"Game.exe": EXE})
    assert found(tmp_path / "Game.exe", "linux").executable == "Game.x86_64"
    assert found(tmp_path / "Game.x86_64", "win32").executable == "Game.exe"
    assert names(found(tmp_path / "Game", "darwin")) == set(app)


@pytest.mark.parametrize(
    ("name", "data", "platform", "message"),
    [
        ("Game.exe", EXE, "linux", "It runs Linux, but .* is a build for Windows"),
        ("Game.x86_64", ELF, "win32", "It runs Windows, but .* is a build for Linux"),
        ("Game.x86_64", b"#!/bin/sh", "win32", "is a script"),
    ],
)
def test_a_build_for_another_system_is_refused(tmp_path, name, data, platform, message):
    with pytest.raises(UserError, match=message):
        found(write(tmp_path, {name: data}) / name, platform)


def test_a_build_arrives_whole_in_small_pieces_and_is_known_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "PIECE_BYTES", 16)
    build, cache = found(write(tmp_path / "a", LINUX)), Cache(tmp_path / "cache")
    assert [sum(len(data) for _, data in piece) for piece in build.pieces(build.folder)] == [16, 16, 16, 16, 1]
    assert cache.find(build.digest) is None
    copy = send(build, cache)
    assert files_under(copy) == LINUX
    assert cache.find(found(write(tmp_path / "b", LINUX)).digest) == copy
    assert cache.find(found(write(tmp_path / "b", {"UnityPlayer.so": b"ENGINE"})).digest) is None
    assert send(build, cache) == copy  # as a second node of the machine would


@posix_only
def test_run_bits_and_links_arrive(tmp_path):
    source = write(tmp_path / "a", LINUX | {"Game_Data/tool": b"#!/bin/sh"})
    (source / "Game_Data" / "tool").chmod(0o700)
    (source / "Game_Data" / "inside").symlink_to("level0")
    (source / "Game_Data" / "outside").symlink_to(write(tmp_path / "assets", {"track": b"oval"}))
    (source / "Game_Data" / "up").symlink_to(tmp_path)
    (source / "Game_Data" / "broken").symlink_to("nothing")
    copy = send(found(source / "Game"), Cache(tmp_path / "cache"))
    runnable = {name for name in files_under(copy) if (copy / name).stat().st_mode & 0o100}
    assert runnable == {"Game.x86_64", "Game_Data/tool"}  # the first had no run bit, as if it came from Windows
    assert os.readlink(copy / "Game_Data" / "inside") == "level0"
    assert not (copy / "Game_Data" / "outside").is_symlink()
    assert (copy / "Game_Data" / "outside" / "track").read_bytes() == b"oval"
    assert not (copy / "Game_Data" / "up").exists()


def test_a_build_that_changes_on_the_way_is_not_kept(tmp_path):
    build, cache = found(write(tmp_path / "a", LINUX)), Cache(tmp_path / "cache")
    digest = build.digest
    write(tmp_path / "a", {"UnityPlayer.so": b"ENGINE"})
    with pytest.raises(UserError, match="changed while it was being sent"):
        send(build, cache)
    assert cache.find(digest) is None


def test_a_full_disk_is_found_before_sending(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match="FASTAGENTS_CACHE"):
        send(found(write(tmp_path / "a", LINUX)), Cache(tmp_path / "cache"))


def test_another_build_at_the_same_path_is_told_apart(tmp_path):
    (write(tmp_path, LINUX) / "Game.x86_64").chmod(0o755)
    build = found(tmp_path)
    digest = build.digest
    assert build.matches_here(times=True)
    write(tmp_path, {"UnityPlayer.so": b"ENGINE"})
    os.utime(tmp_path / "UnityPlayer.so", (1, 1))
    assert not build.matches_here(times=True)
    assert build.matches_here(times=False)
    assert build.digest_in(tmp_path) != digest
    (tmp_path / "UnityPlayer.so").unlink()
    assert not build.matches_here(times=False)


def test_the_cache_keeps_the_last_three_builds_and_whatever_is_in_use(tmp_path):
    write(
        tmp_path, {f"builds/{number}/file": b"" for number in range(5)} | {"scratch/old/a": b"", "scratch/new/a": b""}
    )
    for age, name in enumerate(["scratch/old", *(f"builds/{number}" for number in range(5))]):
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    Cache(tmp_path)
    assert set(files_under(tmp_path)) == {"builds/0/file", "builds/1/file", "builds/2/file", "scratch/new/a"}


def test_a_chosen_cache_folder_keeps_its_own_builds(tmp_path, monkeypatch):
    own = [tmp_path / part / f"game-{number}" for part in ("builds", "scratch") for number in range(5)]
    for folder in own:
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    monkeypatch.setenv("FASTAGENTS_CACHE", str(tmp_path))
    Cache(cache_folder())
    assert all(folder.is_dir() for folder in own)
