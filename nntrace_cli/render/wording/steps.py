"""What stepped in a history, in words."""

from nntrace_cli.analysis.trends.moves import Move

RESCALED = "earlier level is scaled to the machine's later speed"


def move_title(move: Move) -> str:
    name = "latency" if move.is_latency else move.change.figure.title
    if move.measure == "delays":
        return f"delays in {name}, per inference"
    return f"{name}, uninterrupted" if move.measure == "uninterrupted" else name
