"""Checks that resources/flags/megatron.json, which the importer reads, lists the library's flags. `write` renews it."""

import argparse
import enum
import json
import sys
from pathlib import Path

import absent

absent.install_for_release()
from megatron.training.arguments import add_megatron_arguments

TABLE = Path(__file__).resolve().parents[2] / "resources/flags/megatron.json"


def plain(value):
    if isinstance(value, enum.Enum):
        return str(value)
    return list(value) if isinstance(value, tuple) else value


def table_text():
    """Each flag with its name in a log, its default, and for a switch the value that it sets."""
    lines = []
    for action in add_megatron_arguments(argparse.ArgumentParser(add_help=False))._actions:
        for flag in action.option_strings:
            entry = [action.dest, plain(action.default)]
            if action.nargs == 0:
                entry.append(not flag.startswith("--no-") if action.const is None else action.const)
            lines.append(f"{json.dumps(flag[2:])}: {json.dumps(entry, default=str)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


if sys.argv[1:] == ["write"]:
    TABLE.write_text(table_text())
assert TABLE.read_text() == table_text(), "resources/flags/megatron.json is not the library's"
