"""From options to each collector's plan: which players it serves, on which ports, started how."""

import os
from pathlib import Path

from fastagents import demo
from fastagents.collection.messages import CollectorPlan, SeatPlan
from fastagents.collection.transport import ONE_THREAD
from fastagents.config import RunOptions
from fastagents.config.options import EnvSettings
from fastagents_comms import side_channels
from fastagents_comms.builds import find_executable, player_arguments
from fastagents_comms.players import Launch, RestartLimits
from fastagents_comms.ports import EDITOR_PORT, free_loopback_addresses


def plan_seats(options: RunOptions, seed: int, logs: Path) -> list[SeatPlan]:
    """Raises if the build is missing or a port is taken."""
    env, engine = options.env_settings, options.engine_settings
    if options.fastagents.demo:
        command, environment = demo.player_command(), {**os.environ, **ONE_THREAD}
    elif env.env_path is not None:
        command, environment = [str(find_executable(env.env_path))], dict(os.environ)
    else:
        free_loopback_addresses(EDITOR_PORT)
        return [SeatPlan(0, EDITOR_PORT, seed, None)]
    seats = []
    for worker in range(env.num_envs):
        port, log = env.base_port + worker, logs / f"Player-{worker}.log"
        free_loopback_addresses(port)
        graphics = not (engine.no_graphics or (engine.no_graphics_monitor and worker > 0))
        arguments = player_arguments(port, log, env.env_args or (), graphics=graphics)
        launch = Launch([*command, *arguments], log, environment, options.debug)
        seats.append(SeatPlan(worker, port, (seed + worker) % 2**31, launch))
    return seats


def plan_collectors(
    options: RunOptions, seats: list[SeatPlan], count: int, seed: int, parameters: bytes
) -> list[CollectorPlan]:
    env, engine = options.env_settings, options.engine_settings
    engine_settings = side_channels.engine_settings(
        width=engine.width,
        height=engine.height,
        quality_level=engine.quality_level,
        time_scale=engine.time_scale,
        target_frame_rate=engine.target_frame_rate,
        capture_frame_rate=engine.capture_frame_rate,
    )
    waits_for_play = seats[0].launch is None and env.timeout_wait == EnvSettings.timeout_wait
    return [
        CollectorPlan(
            index=index,
            seats=tuple(seats[index::count]),
            seed=seed,
            num_areas=env.num_areas,
            image_layout=options.fastagents.image_layout,
            engine_settings=engine_settings,
            parameters=parameters,
            timeout_s=None if waits_for_play else env.timeout_wait,
            restart_limits=RestartLimits(
                env.max_lifetime_restarts, env.restarts_rate_limit_n, env.restarts_rate_limit_period_s
            ),
        )
        for index in range(count)
    ]
