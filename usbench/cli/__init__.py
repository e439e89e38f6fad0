"""The `usbench` command. Commands parse, call and print, and import what they need when run."""

import io
import sys
from typing import Any

import click

from usbench.cli import boards, data, enhance, figure, hub, models, own_tasks, simulate
from usbench.plumbing.errors import UsbenchError, explaining_lack_of_memory
from usbench.version import __version__


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Piped on Windows, output is in a code page that lacks − and σ.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with explaining_lack_of_memory():
                return super().invoke(ctx)
        except UsbenchError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        data.tasks,
        data.download,
        own_tasks.add_task,
        own_tasks.remove_task,
        data.path,
        data.export,
        models.methods,
        models.predict,
        models.score,
        models.evaluate,
        models.train_baseline,
        boards.submit,
        boards.leaderboard,
        boards.compare,
        figure.figure,
        boards.verify,
        hub.publish,
        simulate.simulate,
        enhance.enhance,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="usbench")
def main() -> None:
    """The benchmark for ultrasound resolution enhancement.

    Data lives in USBENCH_HOME, by default your cache folder.
    """
