"""The `modalfw` command. Each subcommand has a file, and imports its heavy libraries only when it runs."""

import atexit
import gc
from collections.abc import Sequence
from typing import Annotated

import typer

from modalfw import __version__
from modalfw.cli import compare, demo, fit, identify, merge, place, plugins, profile, results, score, simulate, track
from modalfw.cli.output import EXPECTED_ERRORS, UNUSABLE, complain, say

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    identify.identify,
    fit.fit,
    simulate.simulate,
    demo.demo,
    plugins.plugins,
    score.score,
    profile.profile,
):
    app.command()(command)
for later_step in (
    merge.merge,
    track.track,
    compare.compare,
    place.place,
    results.report,
    results.review,
    results.export,
):
    app.command()(later_step)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"modalfw {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Natural frequencies, damping and mode shapes from a few accelerometers."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:  # the process is ours
        # Collecting garbage among the libraries' objects, as they load and at exit, takes a third of a short run.
        gc.set_threshold(*gc.get_threshold()[:2], 100)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="modalfw")
    except EXPECTED_ERRORS as error:
        complain(error)
        raise SystemExit(UNUSABLE) from None
