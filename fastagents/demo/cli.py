"""The built-in player's command line."""

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from .account import Account
from .catalog import SCENES, find_scene, renamed
from .connection import Connection, Stopped
from .errors import Refusal, SetupError
from .package import LATEST, Package
from .player import FAULTS, Options, Player
from .recorder import record_demo

EDITOR_PORT = 5004
NEVER_CONNECTED, BAD_OPTIONS, REFUSED = 1, 2, 3  # exit statuses

log = logging.getLogger(__name__)


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m fastagents.demo",
        description="Plays a small scene for a trainer, as Unity would.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--mlagents-port", type=int, default=EDITOR_PORT, help="the trainer's port (default: the editor's, 5004)")
    add("-logFile", dest="log_file", default="-", metavar="FILE", help="log here instead of to stderr")
    add("-nographics", "-batchmode", action="store_true", help="accepted, with no effect")
    add("--scene", default="roller", help=f"{', '.join(SCENES)} or module:Class (default: roller)")
    add("--package", default=LATEST, metavar="VERSION", help=f"the Unity package to act as (default: {LATEST})")
    add("--behavior", metavar="NAME[,NAME]", help="rename the behaviors; further names add copies of the scene")
    add("--agents", type=_count, metavar="N", help="agents in each training area (default: the scene's own)")
    add("--step-ms", type=float, default=0.0, metavar="MS", help="the time that the game takes before each message")
    add("--wait", type=float, default=0.0, metavar="SECONDS", help="how long to wait for the trainer to listen")
    add("--hide-reward", action="store_true", help="send rewards of 0; the account keeps the true returns")
    add("--greet", action="store_true", help="send a first message on the side channel that echoes")
    add("--account", metavar="FILE", help="append what happens as JSON lines; {port} in the name is filled in")
    add("--fault", choices=FAULTS, help="misbehave in this way")
    add("--fault-at", type=int, default=0, metavar="STEP", help="the number of messages before the fault")
    add("--fault-once", type=Path, metavar="FILE", help="misbehave only if this player is the one to create FILE")
    add("--record", type=Path, metavar="FILE", help="write a .demo of the scene's expert instead of connecting")
    add("--record-steps", type=_count, default=1000, metavar="N", help="decisions to record (default: 1000)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args, unknown = _parser().parse_known_args(argv)
    try:
        _start_log(args.log_file)
        if unknown:
            log.warning("Ignoring the arguments %s, as Unity would.", " ".join(unknown))
        scene = find_scene(args.scene)
        if args.record:
            record_demo(args.record, scene, args.record_steps, args.package)
            return 0
        options = Options(
            scene=renamed(scene, args.behavior.split(",")) if args.behavior else scene,
            package=Package.named(args.package),
            agents=args.agents,
            step_ms=max(args.step_ms, 0.0),
            hide_reward=args.hide_reward,
            greet=args.greet,
            fault=args.fault,
            fault_at=args.fault_at,
            fault_once=args.fault_once,
        )
        port = args.mlagents_port
        account = Account(Path(args.account.replace("{port}", str(port))) if args.account else None, port)
        return play(options, port, account, args.wait)
    except (SetupError, OSError) as error:
        log.error("%s", error)
        return BAD_OPTIONS
    except Exception:
        log.exception("The player failed.")  # into the log file, where a trainer looks
        return BAD_OPTIONS


def play(options: Options, port: int, account: Account, wait: float = 0.0) -> int:
    """Plays one session, and returns the exit status."""
    with closing(Connection(port, wait)) as connection:
        player = Player(options, connection, account)
        try:
            player.run()
        except Refusal as refusal:
            account.note("refusal", step=player.step, reason=str(refusal))
            log.error("Refused a reply: %s", refusal)
            return REFUSED
        except Stopped as stop:
            reason = str(stop)
        except KeyboardInterrupt:
            reason = "quit" if connection.say_goodbye() else "gone"
    account.note("end", step=player.step, decisions=player.decisions, reason=reason)
    if not player.connected:
        log.error("No trainer on port %d completed the handshake.", port)
        return NEVER_CONNECTED
    log.info("Ended after %d decisions (%s).", player.decisions, reason)
    return 0


def _start_log(name: str) -> None:
    handler = logging.StreamHandler(sys.stderr) if name == "-" else logging.FileHandler(name, "w", encoding="utf-8")
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
