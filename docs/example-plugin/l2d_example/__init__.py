import l2d


@l2d.hookimpl
def l2d_register(registry: l2d.Registry) -> None:
    registry.add("surrogate", "brier", "l2d_example.loss:Brier", summary="Squared error.")
    registry.add("expert", "neighbour", "l2d_example.expert:Neighbour", summary="Off by one.")
