"""What a program can rely on, as plain data: Python signatures, the command line and the exercises."""

import argparse
import dataclasses
import importlib
import inspect
import typing
from unittest import mock

import msgspec

import tilecamp
from tilecamp.cli import main

IMPORTED_BY_NAME = {
    "tilecamp.probes": ["printf", "dump_tensor", "dump_checkpoint", "device_assert"],
    "tilecamp.exercises.kl": ["reference"],
}


def _parameters(function):
    """Each as its name, its kind, and whether it may be left out."""
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, each.default is not each.empty] for each in found]


def signatures():
    names = {"tilecamp": tilecamp.__all__, **IMPORTED_BY_NAME}
    names["tilecamp.authoring"] = importlib.import_module("tilecamp.authoring").__all__
    found = {}
    for module, members in names.items():
        for name in members:
            member = getattr(importlib.import_module(module), name)
            if callable(member) and not typing.get_origin(member):
                found[f"{module}.{name}"] = _parameters(member)
    for name, method in inspect.getmembers(tilecamp.Classroom, inspect.isfunction):
        if not name.startswith("_"):
            found[f"tilecamp.Classroom.{name}"] = _parameters(method)
    return found


def _options(parser, command):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _options(inner, f"{command} {name}")
        else:
            for flag in action.option_strings or ["ARGUMENT"]:
                yield f"{command} {flag}"
                yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def command_line():
    stop = mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit)
    with stop as parse:
        try:
            main([])
        except SystemExit:
            return sorted(set(_options(parse.call_args.args[0], "tilecamp")))
    raise AssertionError("The command line was never parsed.")


def _fields(kind, path):
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield f"{path}.{field.encode_name}"
            yield from _fields(field.type, f"{path}.{field.encode_name}")
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from _fields(each, path)


def report_fields():
    return sorted(set(_fields(msgspec.inspect.type_info(tilecamp.Report), "report")))


def exercises():
    from tilecamp.exercises import EXERCISES

    def operand(each):
        fields = dataclasses.asdict(each) if dataclasses.is_dataclass(each) else msgspec.to_builtins(each)
        return [fields["name"], list(fields["axes"]), fields["dtype"]]

    return {
        name: [
            each.task,
            each.file,
            each.function,
            each.points,
            [*map(operand, (*each.inputs, *each.outputs))],
        ]
        for name, each in EXERCISES.items()
        if not each.source
    }


def interface():
    return {
        "signatures": signatures(),
        "command_line": command_line(),
        "report_fields": report_fields(),
        "exercises": exercises(),
    }
