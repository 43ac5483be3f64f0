from armwise.cli.options import Json
from armwise.cli.output import print_json, print_table


def policies(as_json: Json = False) -> None:
    """List the policies, with their parameters and defaults.

    Example: armwise policies --json
    """
    import polars as pl

    from armwise.policies import REGISTRY

    rows = [kind.synopsis() for _, kind in sorted(REGISTRY.items())]
    if as_json:
        print_json(rows)
    else:
        print_table(pl.DataFrame(rows))
        print("Every policy also takes floor=, the share of decisions that are drawn uniformly.")
