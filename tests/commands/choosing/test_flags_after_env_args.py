"""What follows --env-args goes to the build, which must not silently take a check's limit."""

import pytest

from fastagents.commands.choosing.flags import make_parser, number, parse


def parsed(*arguments):
    parser = make_parser("evaluate", "", "")
    parser.add_argument("--min-reward", type=number)
    return parse(parser, ["run", "--demo", *arguments])


@pytest.mark.parametrize("misplaced", [["--min-reward", "1"], ["--min-reward=1"], ["--set", "gravity=2"]])
def test_a_flag_that_only_the_build_would_get_is_refused(misplaced, capsys):
    with pytest.raises(SystemExit) as stop:
        parsed("--env-args", "--level", "3", *misplaced)
    assert stop.value.code == 2
    assert "Put it before --env-args" in capsys.readouterr().err


def test_a_build_gets_common_flags_and_those_given_twice():
    flags, options = parsed("--min-reward", "1", "--env-args", "--seed", "3", "--min-reward", "2")
    assert flags.min_reward == 1
    assert options.env_settings.env_args == ("--seed", "3", "--min-reward", "2")
