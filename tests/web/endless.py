import time

import driftmine as dm
from driftmine.core.work import progress


class Endless(dm.Baskets):
    """A search with no threshold goes on until it is stopped."""

    running = most_at_once = 0

    def itemsets(self, **options):
        if "min_support" in options:
            return super().itemsets(**options)
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        try:
            while True:
                progress("Mining", 0, None)
                time.sleep(0.005)
        finally:
            self.running -= 1
