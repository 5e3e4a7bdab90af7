"""Which runs are read, and where the page goes."""

import subprocess
import sys
import webbrowser
from pathlib import Path

import pytest

from commands.report.made_runs import content_of, our_run, peer_run, warnings, write_events
from fastagents.cli import main


def labels(content):
    return content["runs"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["ppo-1", "ppo-2", "sac[1]", "deep"]),
        (["results"], ["ppo-1", "ppo-2", "sac[1]", "deep"]),
        (["."], ["ppo-1", "ppo-2", "sac[1]", "deep"]),
        (["ppo-2", "--results-dir", "results", "ppo-1"], ["ppo-2", "ppo-1"]),
        (["ppo-*"], ["ppo-1", "ppo-2"]),
        (["results/ppo-?", "ppo-1"], ["ppo-1", "ppo-2"]),
        (["sac[1]"], ["sac[1]"]),
        (["sweep/deep"], ["deep"]),
        (["--results-dir", "results/sweep"], ["deep"]),
        (["results/ppo-1/Ball"], ["ppo-1"]),
    ],
)
def test_ways_to_name_runs(results, report, arguments, expected):
    for name in ("ppo-1", "ppo-2", "sac[1]", "sweep/deep"):
        our_run(results / name)
    assert labels(report(*arguments)) == expected


def test_namesakes_get_the_folders_that_tell_them_apart(tmp_path, report):
    paths = [our_run(tmp_path / name) for name in ("a/x/results/run", "b/y/results/run", "c/other")]
    assert labels(report(*paths)) == ["x/run", "y/run", "other"]
    paths.append(our_run(tmp_path / "b/x/results/run"))
    assert labels(report(*paths)) == ["a/x/run", "b/y/run", "other", "b/x/run"]


def test_what_is_no_run_is_refused_with_a_hint(results, refusal):
    assert "There are no runs in" in refusal()
    assert "set --results-dir" in refusal("first")
    our_run(results / "first")
    Path("config.yaml").touch()
    assert "Did you mean 'first'?" in refusal("frist")
    assert "It has: first." in refusal("zzz")
    assert "There is no run" in refusal("x" * 5000)
    assert "config.yaml holds no run" in refusal("config.yaml")
    assert "is empty" in refusal("")
    assert not Path("report.html").exists()


def test_a_run_without_summaries_is_refused_alone_and_noted_among_others(results, report, refusal):
    write_events(results / "young" / "Ball", [])
    assert "nothing to plot" in refusal("young")
    peer_run(results / "old")
    assert warnings(report()) == [(1, "It has no summaries to plot.")]


def test_only_an_earlier_report_is_replaced_unless_forced(results, report, refusal):
    our_run(results / "one")
    our_run(results / "two")
    for name in ("report.html", "report.html.tmp"):
        Path(name).write_text("mine")
        assert "--force" in refusal("one")
        assert Path(name).read_text() == "mine"
        assert labels(report("one", "--force")) == ["one"]
    assert labels(report("two")) == ["two"]


def test_output_is_a_page_or_a_folder(results, refusal):
    our_run(results / "one")
    for output, page in (("new/a.HTML", "new/a.HTML"), ("pages", "pages/report.html")):
        assert main(["report", "--output", output]) == 0
        assert labels(content_of(Path(page))) == ["one"]
    Path("config.yaml").write_text("mine")
    assert "neither an .html file nor a folder" in refusal("--output", "config.yaml", "--force")
    assert "Cannot write" in refusal("--output", "config.yaml/a.html")
    assert Path("config.yaml").read_text() == "mine"


def test_open_hands_the_page_to_the_browser(results, report, monkeypatch, capsys):
    our_run(results / "one")
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    report("--open")
    assert opened == [Path("report.html").absolute().as_uri()]
    assert "No browser could be started" in capsys.readouterr().out


@pytest.mark.parametrize(("flags", "unwanted"), [([], {"torch"}), (["--help"], {"torch", "numpy", "tensorboard"})])
def test_heavy_packages_stay_unloaded(results, flags, unwanted):
    our_run(results / "one")
    code = f"import sys, fastagents.cli as c; assert not c.main({['report', *flags]}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "fastagents.commands.report.command" in loaded
    assert not unwanted & set(loaded)
