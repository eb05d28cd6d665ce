"""The learner of the surrogates' theory."""

import l2d


class Network(l2d.Learner):
    """Trains the `backbone` with the `surrogate`. Naming any setting of a network selects it."""

    trains_network = True
