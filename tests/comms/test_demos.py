import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scenes
from fastagents.demo.recorder import delimited, record_demo
from fastagents_comms import demos
from fastagents_comms.demos import load_demonstrations
from fastagents_comms.errors import UserError
from fastagents_comms.schema import message_class
from fastagents_comms.specs import ActionSpec
from fastagents_trainers.settings import CloningSettings, GAILSettings
from made_records import vector_spec
from replay_games import Noise, make_trainer
from shared_data import SHARED, needs_shared

Meta, Brain, Pair = map(message_class, ("DemonstrationMeta", "Brain", "DemonstrationPair"))
GOLDEN = SHARED / "golden" / "demos"


def pair(seen, reward=0.0, done=False, **action):
    observation = {"shape": [1], "float_data": {"data": np.float32(seen).tobytes()}}
    return Pair(agent={"observations": [observation], "reward": reward, "done": done}, action=action)


def write(path, pairs, steps=None, version=1, **brain):
    meta = Meta(api_version=version, steps=len(pairs) if steps is None else steps)
    body = b"".join(map(delimited, [Brain(**brain or {"actions": {"continuous": 1}}), *pairs]))
    path.write_bytes(delimited(meta).ljust(33, b"\0") + body + (meta.SerializeToString() if meta.steps else b""))
    return path


TWO_EPISODES = [
    pair(10, continuous=[0]),
    pair(11, 1, continuous=[0.25]),
    pair(12, 2, done=True, continuous=[0.5]),
    pair(20, continuous=[0]),
    pair(21, 3, continuous=[0.75]),
]


def test_an_observation_gets_the_next_action_and_no_row_starts_at_a_terminal(tmp_path):
    demo = load_demonstrations(write(tmp_path / "a.demo", TWO_EPISODES))
    assert demo.obs[0][demo.record, 0].tolist() == [10, 11, 20]
    assert demo.obs[0][demo.record + 1, 0].tolist() == [11, 12, 21]
    assert demo.continuous.tolist() == [[0.25], [0.5], [0.75]]
    assert demo.reward.tolist() == [1, 2, 3]
    assert demo.done.tolist() == [False, True, False]
    assert demo.discrete.shape == (3, 0)


def test_a_file_whose_last_record_has_no_action_keeps_actions_beside_their_observations(tmp_path):
    pairs = [pair(10, legacy=[2]), pair(11, legacy=[1]), pair(12)]
    assert load_demonstrations(write(tmp_path / "a.demo", pairs, legacy_sizes=[3])).discrete.tolist() == [[2], [1]]


def test_no_row_crosses_files(tmp_path):
    write(tmp_path / "a.demo", TWO_EPISODES)
    write(tmp_path / "b.demo", TWO_EPISODES[:2])
    (tmp_path / "a.demo.meta").write_text("Unity keeps one of these beside every asset")
    demo = load_demonstrations(tmp_path)
    assert demo.record.tolist() == [0, 1, 3, 5]
    assert demo.obs[0][:, 0].tolist() == [10, 11, 12, 20, 21, 10, 11]


@pytest.mark.parametrize(("cut", "rows"), [(0, 3), (5, 2)])
def test_an_unclosed_recording_is_read_to_its_last_whole_record(tmp_path, cut, rows):
    path = write(tmp_path / "a.demo", TWO_EPISODES, steps=0)
    path.write_bytes(path.read_bytes()[: -cut or None])
    assert len(load_demonstrations(path).record) == rows


@pytest.mark.parametrize("recorded_by", ["1.0.0", "2.3.0", "3.0.0"])
def test_images_of_older_packages_serve_a_newer_game(tmp_path, recorded_by):
    record_demo(tmp_path / "a.demo", scenes.FloatImage, 6, recorded_by)
    demo = load_demonstrations(tmp_path, package=(3, 0, 0))
    np.testing.assert_array_equal(demo.obs[0][demo.record], scenes.lit_quarter(demo.discrete[:, 0], (3, 20, 24)))


def test_frames_stay_bytes_unless_a_file_has_floats(tmp_path):
    record_demo(tmp_path / "a.demo", scenes.Camera, 6)
    assert load_demonstrations(tmp_path).obs[0].dtype == np.uint8
    record_demo(tmp_path / "b.demo", scenes.FloatImage, 6)
    demo = load_demonstrations(tmp_path)
    expected = scenes.lit_quarter(demo.discrete[:, 0], (3, 20, 24))
    np.testing.assert_allclose(demo.obs[0][demo.record], expected, atol=0.5 / 255)


def test_actuator_components_are_missing_from_the_brain_but_fit(tmp_path):
    pairs = [pair(0, continuous=[0], discrete=[0, 0]), pair(1, continuous=[0.5], discrete=[4, 1])]
    path = write(tmp_path / "a.demo", pairs, actions={"branch_count": 1, "branches": [3]})
    spec = load_demonstrations(path).spec
    assert spec.action_spec == ActionSpec(1, (5, 2))
    fitting = spec._replace(action_spec=ActionSpec(1, (6, 3)))
    assert load_demonstrations(path, fitting).spec == fitting
    for actions in (ActionSpec(1, (6, 4)), ActionSpec(0, (6, 3)), ActionSpec(1, (3,))):
        with pytest.raises(UserError, match="but the behavior has"):
            load_demonstrations(path, spec._replace(action_spec=actions))


def test_a_misfit_gives_both_shapes(tmp_path):
    record_demo(tmp_path / "a.demo", scenes.Camera, 2)
    record_demo(tmp_path / "b.demo", scenes.Pick, 2)
    with pytest.raises(UserError, match=r"b\.demo has observations \[3\].*the behavior has observations \[3x20x24\]"):
        load_demonstrations(tmp_path / "b.demo", load_demonstrations(tmp_path / "a.demo").spec)
    with pytest.raises(UserError, match=r"b\.demo has observations \[3\].*a\.demo has observations \[3x20x24\]"):
        load_demonstrations(tmp_path)


BAD_FILES = {
    "no demonstration": lambda path: None,
    "no .demo files": lambda path: path.mkdir(),
    "is empty": lambda path: path.touch(),
    "not a .demo": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "no complete step": lambda path: write(path, TWO_EPISODES[:1]),
    "should hold 99 steps": lambda path: write(path, TWO_EPISODES, steps=99),
    "version is 7": lambda path: write(path, TWO_EPISODES, version=7),
    "observation of sensor 0": lambda path: write(path, [*TWO_EPISODES, pair(np.nan, continuous=[0])]),
    "or huge": lambda path: write(path, [*TWO_EPISODES, pair(3e38, continuous=[0])]),
    "NaN or infinite": lambda path: write(path, [*TWO_EPISODES, pair(0, np.inf, continuous=[0])]),
    "changes from step to step": lambda path: write(path, [*TWO_EPISODES, pair(0, continuous=[0, 0])]),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files_are_named(tmp_path, message):
    BAD_FILES[message](tmp_path / "bad.demo")
    with pytest.raises(UserError, match=message) as caught:
        load_demonstrations(tmp_path / "bad.demo")
    assert "bad.demo" in str(caught.value)


EMPTY_FILES = {
    "no bytes": lambda path: path.touch(),
    "only metadata": lambda path: path.write_bytes(delimited(Meta(api_version=1)).ljust(33, b"\0")),
    "never closed": lambda path: write(path, []),
    "closed": lambda path: path.write_bytes(
        delimited(meta := Meta.FromString(b"\x08\x01\x12\x04take\x20\x01")).ljust(33, b"\0")
        + delimited(Brain(actions={"continuous": 1}))
        + meta.SerializeToString()
    ),
    "one record": lambda path: write(path, TWO_EPISODES[:1]),
}


@pytest.mark.parametrize("kind", EMPTY_FILES)
def test_an_empty_recording_is_named_and_does_not_block_its_folder(tmp_path, monkeypatch, kind):
    warnings = []
    monkeypatch.setattr(demos.logger, "warning", lambda text, *values: warnings.append(text % values))
    EMPTY_FILES[kind](tmp_path / "a.demo")
    with pytest.raises(UserError, match=r"a\.demo is empty"):
        load_demonstrations(tmp_path)
    write(tmp_path / "b.demo", TWO_EPISODES)
    assert load_demonstrations(tmp_path).reward.tolist() == [1, 2, 3]
    assert ["a.demo is empty" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ({"continuous": [0], "discrete": [1, 4]}, "the action 4 in discrete branch 1, whose size of 4"),
        ({"continuous": [0], "discrete": [-1, 0]}, "the action -1 in discrete branch 0"),
        ({"continuous": [np.nan], "discrete": [0, 0]}, "continuous action 0 is NaN"),
    ],
)
def test_an_invalid_action_is_refused_only_where_actions_are_read(tmp_path, action, words):
    pairs = [pair(0, continuous=[0], discrete=[0, 0]), pair(1, **action)]
    path = write(tmp_path / "a.demo", pairs, actions={"continuous": 1, "branch_count": 2, "branches": [2, 4]})
    spec = vector_spec([1], 1, [2, 4])
    demo = {"": load_demonstrations(path, spec)}
    Noise(make_trainer("sac", spec, demos=demo, reward_signals={"gail": GAILSettings()})).update()
    for keys in {"reward_signals": {"gail": GAILSettings(use_actions=True)}}, {"behavioral_cloning": CloningSettings()}:
        with pytest.raises(UserError, match=rf"a\.demo.*{words}.*Heuristic\(\)"):
            make_trainer("sac", spec, demos=demo, **keys)


def test_a_file_above_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(demos, "MAX_FILE_BYTES", 50)
    with pytest.raises(UserError, match=r"a\.demo.*limit is 50"):
        load_demonstrations(write(tmp_path / "a.demo", TWO_EPISODES))


def test_a_small_file_that_unpacks_to_terabytes(tmp_path):
    vast = Pair(agent={"observations": [{"shape": [4096, 4096, 4]}]}, action={"continuous": [0]})
    with pytest.raises(UserError, match=r"a\.demo unpack to .* GB"):
        load_demonstrations(write(tmp_path / "a.demo", [vast] * 20_000))


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    record_demo(folder / "new.demo", scenes.KitchenSink, 2)
    record_demo(folder / "old.demo", scenes.Pick, 2, "1.0.0")
    return folder


@settings(max_examples=300)
@given(
    st.sampled_from(["new.demo", "old.demo"]),
    st.dictionaries(st.integers(0, 2000), st.integers(0, 255), max_size=4),
    st.none() | st.integers(0, 2000),
)
def test_damage_is_only_ever_a_user_error(recordings, name, changes, length):
    data = bytearray((recordings / name).read_bytes())
    for at, byte in changes.items():
        data[at % len(data)] = byte
    (recordings / "damaged.demo").write_bytes(data[:length])
    try:
        demo = load_demonstrations(recordings / "damaged.demo")
    except UserError as error:
        assert "damaged.demo" in str(error)
    else:
        assert all(demo.record.max() + 1 < len(column) and np.isfinite(column).all() for column in demo.obs)
        assert (demo.discrete < demo.spec.action_spec.discrete_branches).all()


@needs_shared
@pytest.mark.parametrize("name", ["Expert3DBall", "ExpertBasic", "testdcvis"])
def test_real_files_read_as_recorded(name):
    golden = json.loads((GOLDEN / f"{name}.json").read_text())
    buffer = golden.get("buffer") or golden["buffer_with_shape_made_channel_first"]
    demo = load_demonstrations(GOLDEN / f"{name}.demo", package=(4, 0, 1))
    shapes = [tuple(each["shape"][2:] + each["shape"][:2]) for each in golden["observations"]]
    assert [column.shape for column in demo.obs] == [(golden["pairs"], *shape) for shape in shapes]
    assert demo.spec.action_spec == ActionSpec(golden["continuous_size"], tuple(golden["discrete_branches"]))

    # The peer's rows start at every record but the last; ours leave out those that start at a terminal.
    for column, sums in zip(demo.obs, buffer["obs_sums"], strict=True):
        values = column[:-1] / 255 if column.dtype == np.uint8 else column[:-1].astype(np.float64)
        np.testing.assert_allclose(values.sum(axis=(0, *range(2, values.ndim))), sums, rtol=1e-5)
    left_out = buffer["rows"] - len(demo.record)
    assert left_out == np.sum(demo.record[demo.done] + 1 < golden["pairs"] - 1)
    assert demo.done.sum() == buffer["done_sum"]
    # Only ExpertBasic has terminals. Each row of it that is left out holds action 2 and a step cost of 0.01.
    actions = np.hstack([demo.continuous, demo.discrete])
    np.testing.assert_allclose(actions.sum(axis=0) + 2 * left_out, buffer["action_sums"], rtol=1e-5)
    assert demo.reward.sum() - 0.01 * left_out == pytest.approx(buffer["reward_sum"], abs=1e-3)
    assert actions[0].tolist() == buffer["first_row"]["action"]


@needs_shared
def test_the_action_of_a_real_row_is_what_moved_the_platform():
    demo = load_demonstrations(GOLDEN / "Expert3DBall.demo")
    tilt = demo.obs[0][:, 0]
    assert np.corrcoef(tilt[demo.record + 1] - tilt[demo.record], demo.continuous[:, 0])[0, 1] > 0.99
