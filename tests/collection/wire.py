"""A player's requests, written by hand. Each behavior observes one number and has one branch of two choices."""

import struct

from fastagents_comms.schema import UnityMessage

KEY = "Walker?team=0"
READY = bytes.fromhex("0a 03 08 c8 01")
GOODBYE = bytes.fromhex("0a 03 08 90 03")


def hello(package="3.0.0", api="1.5.0"):
    return _request({"introduction": {"package_version": package, "communication_version": api}})


def agent(id=0, obs=(0.0,), **fields):
    data = struct.pack(f"<{len(obs)}f", *obs)
    return {"id": id, "observations": [{"shape": [len(obs)], "float_data": {"data": data}}], **fields}


def step(agents, *, introduce=(), side_channel=b""):
    """`agents` is a list, or lists by key. `introduce` names the keys whose brain parameters ride along."""
    by_key = agents if isinstance(agents, dict) else {KEY: agents}
    behaviors = [{"key": key, "value": {"agents": listed}} for key, listed in by_key.items()]
    output = {"step": {"behaviors": behaviors, "side_channel": side_channel}}
    if introduce:
        actions = {"branch_count": 1, "branches": [2]}
        output["introduction"] = {"brains": [{"name": key, "actions": actions} for key in introduce]}
    return _request(output)


def read_reply(reply):
    """Its step input."""
    message = UnityMessage.FromString(reply)
    assert message.header.status == 200
    assert message.input.HasField("step")
    return message.input.step


def _request(output):
    return UnityMessage(header={"status": 200}, output=output).SerializeToString()
