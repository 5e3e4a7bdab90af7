"""Trains with a side channel that tells each player its level, and collects what the players say.

The built-in player sends back whatever it gets on this channel. For your game, use the id of its C# SideChannel.
"""

import uuid

import fastagents
from fastagents.envs import OutgoingMessage, SideChannel


class Levels(SideChannel):
    def __init__(self):
        super().__init__(uuid.UUID("0f5b7a52-6c1e-4d0b-9a53-2f6d1c7e8b44"))
        self.heard = []

    def on_player_connected(self, player):
        message = OutgoingMessage()
        message.write_string(f"level {player + 1}")
        self.queue_message_to_send(message, player)

    def on_message_received(self, msg):
        self.heard.append(f"Player {msg.player} says '{msg.read_string()}'.")


levels = Levels()
fastagents.train(demo=True, num_envs=2, max_steps=5000, side_channels=[levels])
print(*sorted(levels.heard), sep="\n")
