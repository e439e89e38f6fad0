"""`usbench publish`."""

import click


@click.command()
@click.argument("names", metavar="TASK...", nargs=-1, required=True)
@click.option("--to", "namespace", required=True, help="Your Hub user or organisation.")
@click.option("--public", is_flag=True, help="Let anyone read it.  [default: private]")
@click.option(
    "--allow-clinical",
    is_flag=True,
    help="Confirm that you may share data that has no open licence, such as BUSI or your own.",
)
def publish(names: tuple[str, ...], namespace: str, public: bool, allow_clinical: bool) -> None:
    """Upload tasks to the Hugging Face Hub. A rerun uploads only what changed."""
    from usbench.data.card import loading_example
    from usbench.hub.publish import check_may_publish, publish
    from usbench.tasks import get_task

    tasks = [get_task(name) for name in names]
    for task in tasks:
        check_may_publish(task, allow_clinical)
    for task in tasks:
        location = publish(task, namespace, public=public, allow_clinical=allow_clinical)
        click.echo(f"Published {location}, {'public' if public else 'private'}")
        click.echo(f"  {loading_example(task, location, 'test')}")
