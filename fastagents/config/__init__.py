"""From a command line and a YAML file to checked, frozen options. Imports neither torch, grpc nor numpy."""

from fastagents.config.command_line import CommandLine
from fastagents.config.document import to_document
from fastagents.config.flags import parse_flags
from fastagents.config.loading import Loaded, load
from fastagents.config.lookup import settings_for
from fastagents.config.options import RunOptions

__all__ = ["CommandLine", "Loaded", "RunOptions", "load", "parse_flags", "settings_for", "to_document"]
