"""The Typer app: it calls the functions of `api.py`, and turns their results into exit codes."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Signature
from pathlib import Path
from subprocess import Popen
from typing import Annotated, Any

import typer

import churnflow
from churnflow.cli import terminal
from churnflow.cli.parameters import parameters_of
from churnflow.cli.scoring import prepare_to_score
from churnflow.errors import ChurnflowError, InputError, interruptible
from churnflow.options.commands import COMMANDS
from churnflow.options.config import folder, resolve
from churnflow.options.databases import OutputOptions
from churnflow.tracking import ADOPTED_RUN

FAILED, BAD_INPUT, REFUSED, INTERRUPTED = 1, 2, 3, 130


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Return the app. If the `arguments` name a command it has only that one, which is quicker."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_churnflow)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        command = COMMANDS[name]
        register = app.command(name, help=command.options.__doc__, rich_help_panel=command.purpose)
        register(_callback(name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(churnflow.__version__)
        raise typer.Exit


def _churnflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the customers who are likely to leave, and those whom it pays to call.

    New here? Try `churnflow demo`. `churnflow COMMAND --help` shows a command's options.
    """


def _callback(name: str) -> Callable[..., None]:
    def callback(config: Path | None, directory: Path | None, json: bool, **given: Any) -> None:
        try:
            with interruptible():
                _execute(name, given, config, directory, json)
        except ChurnflowError as error:
            terminal.show_error(str(error))
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
        except KeyboardInterrupt:
            terminal.show_error("Interrupted. The same command resumes from the finished folds.")
            raise typer.Exit(INTERRUPTED) from None

    # Typer learns a command's options only from its function's signature and annotations.
    parameters = parameters_of(COMMANDS[name])
    vars(callback)["__signature__"] = Signature(parameters)
    callback.__annotations__ = {each.name: each.annotation for each in parameters}
    return callback


def _execute(
    name: str, given: dict[str, Any], config: Path | None, directory: Path | None, json: bool
) -> None:
    if directory is not None:
        os.chdir(folder(directory))
    # `mlflow run` passes an empty value for what the user did not give.
    given = {option: value for option, value in given.items() if value not in ("", [])}
    # Checked before the function is imported, so that a mistyped option is reported at once.
    options = resolve(COMMANDS[name].options, given, config)
    if isinstance(options, OutputOptions) and options.needs_output and options.output is None:
        raise InputError(
            "'output' is required. Give --output a .csv, .xlsx or .parquet file, or a URL."
        )
    # `mlflow run` has started a run for this command, and no other run may take its id.
    ADOPTED_RUN.set(os.environ.pop("MLFLOW_RUN_ID", None))
    keywords = {option: getattr(options, option) for option in options.model_fields_set}
    if name == "score":
        prepare_to_score()
    result = getattr(churnflow, name)(**keywords)
    terminal.show_result(result, as_json=json)
    if result.process:
        _wait_for(result.process)
    raise typer.Exit(REFUSED if result.refused else result.exit_status)


def _wait_for(server: Popen[bytes]) -> None:
    """Wait until the server ends. Ctrl-C is the usual way to stop it, and so is no failure."""
    with suppress(KeyboardInterrupt):
        raise typer.Exit(FAILED if server.wait() else 0)
