"""`usbench enhance`."""

from pathlib import Path
from typing import Any

import click

from usbench.cli import options


@click.command()
@click.argument("source", metavar="FILE_OR_FOLDER", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, help="A file, or a folder.")
@click.option("--scale", type=float, help="For images: from 1 to 10.  [default: 2]")
@click.option("--widen", type=float, help="For RF: the band's growth, from 1 to 3.  [default: 1.5]")
@click.option("--method", help="[default: swift-zoom for images, swift-rf for RF]")
@click.option("--fs", type=float, metavar="HZ", help="For RF: the sampling rate.")
@click.option(
    "--fc", type=float, metavar="HZ", help="For RF: the centre frequency. For IQ: the carrier."
)
@click.option("--variable", metavar="NAME", help="For RF: which of a file's arrays it is.")
@click.option("--axes", metavar="ORDER", help="For RF: its layout, as in lines,samples,frames.")
@click.option("--picture", is_flag=True, help="Also save a before-and-after picture.")
@options.weights
@options.device
@options.overwrite
def enhance(source: Path, out: Path, **settings: Any) -> None:
    """Enlarge your own images, or widen the band of your own RF.

    Images and loops are DICOM, PNG, JPEG, TIFF, BMP, GIF, MP4, MOV or AVI. RF or IQ is beamformed,
    in .npy, .npz, .mat, MetaImage or Ultrasonix .rf.
    This is a research tool. A model can invent detail: never use the result for diagnosis.
    """
    from usbench.enhancing.enhance import enhance

    written = enhance(source, out, **settings)
    click.echo(
        f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} files in {out}"
    )
