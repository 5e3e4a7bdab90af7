"""The trainer's replies as bytes. All of a brain's actions are written at once, as rows of one byte table."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents_comms import schema
from fastagents_comms.agents import Brain

COMMUNICATION_VERSION = "1.5.0"
# Package 1.0.8 drops a trainer whose version reads as x.y.z above 0.25, and accepts one that it cannot parse.
_PACKAGE_VERSION = "fastagents"
_TABLES_KEPT = 16

STOP: bytes = schema.UnityMessage(header={"status": schema.CLOSING}).SerializeToString()
_OK: bytes = schema.UnityMessage(header={"status": schema.OK}).SerializeToString()
_RESET: bytes = schema.message_class("StepInput")(command=schema.RESET).SerializeToString()


def welcome(seed: int, num_areas: int) -> bytes:
    fields = {
        "seed": seed,
        "communication_version": COMMUNICATION_VERSION,
        "package_version": _PACKAGE_VERSION,
        "capabilities": {name: name != "training_analytics" for name in schema.CAPABILITIES},
        "num_areas": num_areas,
    }
    return bytes(schema.UnityMessage(header={"status": schema.OK}, input={"welcome": fields}).SerializeToString())


def step(actions: Iterable[bytes], side_channel: bytes = b"", *, reset: bool = False) -> bytes:
    """Encodes a step from the output of `ActionWriter.write`. Unity needs the step input even when it is empty."""
    body = b"".join(actions) + (_RESET if reset else b"") + (_field(5, side_channel) if side_channel else b"")
    return _OK + _field(3, _field(1, body))


class ActionWriter:
    """Writes one brain's actions. Every action has the same length, because choices are varints of a fixed width."""

    def __init__(self, brain: Brain, *, legacy: bool) -> None:
        """`legacy` is for packages up to 1.6, which read every action, discrete ones too, from one list of floats."""
        actions = brain.spec.action_spec
        self._key = _field(1, brain.key.encode())
        self._legacy = legacy
        self._width = len(_varint(max(actions.discrete_branches, default=1) - 1))
        floats = 4 * (actions.continuous_size + (actions.discrete_size if legacy else 0))
        choices = 0 if legacy else self._width * actions.discrete_size
        float_field = _field(1 if legacy else 6, bytes(floats)) if floats else b""
        choice_field = _field(7, bytes(choices)) if choices else b""
        self._template = _field(1, float_field + choice_field)
        end = len(self._template)
        self._floats = slice(end - len(choice_field) - floats, end - len(choice_field))
        self._choices = slice(end - choices, end)
        self._table = lru_cache(_TABLES_KEPT)(self._new_table)

    def write(self, continuous: NDArray[np.float32], discrete: NDArray[Any]) -> bytes:
        data, floats, choices = self._table(len(continuous))
        if self._legacy:
            continuous = np.concatenate([continuous, discrete], axis=1, dtype=np.float32)
        elif discrete.size:
            choices[...] = discrete if self._width == 1 else _wide_varints(discrete, self._width)
        if continuous.size:
            floats[...] = continuous
        return bytes(data)

    def _new_table(self, count: int) -> tuple[bytearray, NDArray[np.float32], NDArray[np.uint8]]:
        """Returns the bytes of a reply for `count` agents, and views of their actions in those bytes."""
        data = bytearray(_field(1, self._key + _field(2, self._template * count)))
        table = np.frombuffer(data, np.uint8)[-count * len(self._template) :].reshape(count, -1)
        return data, table[:, self._floats].view(np.float32), table[:, self._choices]


def _wide_varints(values: NDArray[Any], width: int) -> NDArray[Any]:
    septets: NDArray[Any] = (values[..., None] >> (7 * np.arange(width))) & 0x7F
    septets[..., :-1] |= 0x80
    return septets.reshape(len(values), -1)


def _varint(value: int) -> bytes:
    return bytes((value,)) if value < 0x80 else bytes((value & 0x7F | 0x80,)) + _varint(value >> 7)


def _field(number: int, payload: bytes) -> bytes:
    """Encodes a length-delimited protobuf field."""
    return bytes((number << 3 | 2,)) + _varint(len(payload)) + payload
