"""From options to each collector's plan: which players it serves, on which ports, started how."""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from fastagents import demo
from fastagents.collection.messages import CollectorPlan, PlayerGroup, PlayerPlan, deal
from fastagents.collection.pool import CollectorPool, Inbox
from fastagents.collection.transport import ONE_THREAD, LocalCollectors
from fastagents.config import RunOptions
from fastagents.system.plan import Plan
from fastagents_comms import side_channels
from fastagents_comms.builds import find_executable, player_arguments
from fastagents_comms.channels import Router
from fastagents_comms.errors import UserError
from fastagents_comms.players import Launch, RestartLimits
from fastagents_comms.ports import EDITOR_PORT, PortTakenError, free_addresses, port_taken
from fastagents_comms.session import GameSettings

logger = logging.getLogger(__name__)

_LOADING_PER_CORE = 2


def local_pool(
    options: RunOptions,
    plan: Plan,
    seed: int,
    logs: Path,
    parameters: bytes,
    inbox: Inbox,
    resources: ExitStack,
    router: Router | None = None,
) -> CollectorPool:
    """Starts the players on this machine. They end when `resources` is closed."""
    spare = players_in_order(options, seed, logs)
    players = list(itertools.islice(spare, plan.players))
    if options.fastagents.bind is not None:
        logger.warning(
            "Serving %s. The protocol has no authentication or encryption: anyone who can reach it can act as a "
            "player, spoil the model or end the run. Use it only on a network that you trust.",
            options.fastagents.bind,
        )
    transport = resources.enter_context(closing(LocalCollectors(inbox.put)))
    return CollectorPool(transport, inbox, plan_collectors(options, players, plan, seed, parameters), spare, router)


def players_in_order(options: RunOptions, seed: int, logs: Path) -> Iterator[PlayerPlan]:
    """Yields players without end. Raises if the build is missing, or if a port that the user chose is taken.

    Their ports stay claimed while the iterator lives.
    """
    env, bind = options.env_settings, options.fastagents.bind
    if options.fastagents.demo:
        command, environment = demo.player_command(), {**os.environ, **ONE_THREAD}
    elif env.env_path is not None:
        command, environment = [str(find_executable(env.env_path))], dict(os.environ)
    else:
        free_addresses(EDITOR_PORT, bind)
        yield PlayerPlan(0, EDITOR_PORT, seed, None)
        return
    may_skip = not options.chose("env_settings", "base_port")
    for worker, port in enumerate(free_ports(env.base_port, bind, may_skip=may_skip)):
        yield plan_player(options, seed, worker, port, command, environment, logs)


def plan_player(
    options: RunOptions,
    seed: int,
    worker: int,
    port: int,
    command: list[str],
    environment: Mapping[str, str],
    logs: Path,
) -> PlayerPlan:
    engine, log = options.engine_settings, logs / f"Player-{worker}.log"
    graphics = not (engine.no_graphics or (engine.no_graphics_monitor and worker > 0))
    arguments = player_arguments(port, log, options.env_settings.env_args or (), graphics=graphics)
    launch = Launch([*command, *arguments], log, environment, options.debug)
    return PlayerPlan(worker, port, (seed + worker) % 2**31, launch)


def free_ports(first: int, bind: str | None, *, may_skip: bool) -> Iterator[int]:
    with ExitStack() as claims:
        for port in range(first, 2**16):
            try:
                free_addresses(port, bind)
                if may_skip:
                    _claim(port, claims)
            except PortTakenError:
                if not may_skip:
                    raise
                logger.info("Port %d is taken, so the next one is used.", port)
            else:
                yield port
    raise UserError(f"There are not enough free ports from {first} on. Lower --base-port or --num-envs.")


def _claim(port: int, claims: ExitStack) -> None:
    """A collector binds its port a second later, by when a run started together with this one has looked too."""
    try:
        claims.enter_context(FileLock(Path(tempfile.gettempdir(), f"fastagents-port-{port}.lock"), timeout=0))
    except Timeout:
        raise port_taken(port) from None
    except (OSError, NotImplementedError):
        logger.debug("Port %d cannot be claimed ahead.", port)


def plan_collectors(
    options: RunOptions, players: list[PlayerPlan], plan: Plan, seed: int, parameters: bytes
) -> list[CollectorPlan]:
    """Deals the players out to collectors on this machine."""
    return plan_groups(options, deal(players, plan.collectors, loading_at_once(plan)), seed, parameters)


def loading_at_once(plan: Plan) -> int:
    """Returns how many players each collector may always have loading."""
    return max(1, _LOADING_PER_CORE * plan.cores // plan.collectors)


def restart_limits(options: RunOptions) -> RestartLimits:
    """Only the limits that the user set apply: ML-Agents' defaults would give up a player that still does good work."""
    env, chose = options.env_settings, partial(options.chose, "env_settings")
    rate_is_set = chose("restarts_rate_limit_n") or chose("restarts_rate_limit_period_s")
    return RestartLimits(
        env.max_lifetime_restarts if chose("max_lifetime_restarts") else -1,
        env.restarts_rate_limit_n if rate_is_set else -1,
        env.restarts_rate_limit_period_s,
    )


def game_settings(options: RunOptions) -> GameSettings:
    engine = options.engine_settings
    frames = side_channels.engine_settings(
        width=engine.width,
        height=engine.height,
        quality_level=engine.quality_level,
        time_scale=engine.time_scale,
        target_frame_rate=engine.target_frame_rate,
        capture_frame_rate=engine.capture_frame_rate,
    )
    return GameSettings(options.env_settings.num_areas, options.fastagents.image_layout, frames)


def plan_groups(
    options: RunOptions, groups: Sequence[PlayerGroup], seed: int, parameters: bytes
) -> list[CollectorPlan]:
    env, game = options.env_settings, game_settings(options)
    waits_for_play = options.uses_editor and not options.chose("env_settings", "timeout_wait")
    return [
        CollectorPlan(
            index=index,
            players=group.players,
            seed=seed,
            game=game,
            parameters=parameters,
            timeout_s=None if waits_for_play else env.timeout_wait,
            restart_limits=restart_limits(options),
            loading_at_once=group.loading_at_once,
            bind=options.fastagents.bind,
            use_grpcio=options.fastagents.grpc_server == "grpcio",
            holds_play=options.uses_editor,
            host=group.host,
        )
        for index, group in enumerate(groups)
    ]
