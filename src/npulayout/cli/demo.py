"""`npulayout demo`."""

import typer


def demo() -> None:
    """See what npulayout does, on generated examples."""
    from npulayout.analysis import demo as examples
    from npulayout.render.demo import show_demo

    horizon, ascend = examples.horizon_output(), examples.ascend_round_trip()
    show_demo(horizon, ascend)
    if not (horizon.passed and ascend.passed):
        raise typer.Exit(1)


def register(app: typer.Typer) -> None:
    app.command()(demo)
