"""The rule that the surrogates' theory speaks of."""

import l2d


class Argmax(l2d.DeferralRule):
    """The largest of the K + J scores wins, and a tie defers (the thesis, equation 6).

    It compares scores, so prices and error costs do not change which cases it defers.
    """

    _priced = False

    def notes(self) -> list[str]:
        note = "argmax defers by score, whatever the prices and costs. --rule bayes weighs them."
        return [note] if self._priced else []

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        self._priced = queue.costs is not None or bool(queue.prices.any())
        classes, experts = queue.values[:, : queue.n_classes], queue.values[:, queue.n_classes :]
        lead = experts - classes.max(1, keepdims=True)
        return l2d.Decisions(queue.assign(lead), queue.top_class)
