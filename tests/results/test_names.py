import re
import unicodedata
from pathlib import PureWindowsPath

from hypothesis import given
from hypothesis import strategies as st

from fastagents import cli
from fastagents.results.names import BehaviorFolders, file_name, model_path, windows_run_id
from harness import behavior, files_under

ODD = ["Pick", "pick", "Pick-best", "../../up", "..", "C:\\x", "NUL", "a/b", "a%2Fb", "[é] *?", "é" * 300, "é" * 301]
NAMES = st.sampled_from([*ODD, "Pick.onnx", "%NUL", "[e\u0301] *?", "", "con .txt", "x."]) | st.text()


@given(NAMES)
def test_any_name_is_one_short_component_that_windows_takes(name):
    safe = file_name(name)
    assert not re.search(r'[<>:"/\\|?*\x00-\x1f]|[. ]$|^(con|nul) *(\.|$)', safe, re.IGNORECASE)
    assert 0 < len(safe.encode()) < 120


@given(names=st.lists(NAMES, unique=True, min_size=5, max_size=25))
def test_no_two_behaviors_share_a_file_even_where_case_is_ignored(tmp_path_factory, names):
    folders = BehaviorFolders(tmp_path_factory.getbasetemp() / "absent")
    paths = [path for n in names for path in (folders[n], model_path(folders[n]), model_path(folders[n], best=True))]
    assert len({unicodedata.normalize("NFC", path.name).lower() for path in paths}) == len(paths)


def test_folders_are_found_again_in_any_order(tmp_path):
    first, second = BehaviorFolders(tmp_path), BehaviorFolders(tmp_path)
    for name in ODD:
        first[name].mkdir()
    assert [second[name] for name in ODD[::-1]] == [first[name] for name in ODD[::-1]]


def test_a_run_id_keeps_its_folders_on_windows():
    assert str(windows_run_id(PureWindowsPath("../a b/12:30?/aux"))) == "..\\a b\\12%3A30%3F\\%aux"
    assert str(windows_run_id(PureWindowsPath("D:/runs/x"))) == "D:\\runs\\x"


def test_odd_names_train_inside_the_run_folder_and_export_again(bench, monkeypatch):
    config, player = {"default_settings": behavior(max_steps=20)}, ["--behavior", ",".join(ODD)]
    run = bench.learn(config, scene="Pick", player=player, run_id="night [1]/ü: 2?")
    (folder,) = bench.results.glob("*/*")
    assert {path.name for path in bench.folder.iterdir()} == {"results", "config-1.yaml", run.account_file.name}
    assert len(list(folder.glob("*/checkpoint.pt"))) == len(list(folder.glob("*.onnx"))) == len(ODD)
    before = files_under(folder)
    for model in folder.glob("*.onnx"):
        model.unlink()
    monkeypatch.setattr("fastagents.monitoring.console.configure", lambda debug: None)
    assert cli.main(["export", "night [1]/ü: 2?", "--results-dir", str(bench.results)]) == 0
    assert files_under(folder) == before
