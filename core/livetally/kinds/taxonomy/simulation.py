"""A simulated crowd for `taxonomy`."""

from livetally.kinds.simulation import ErringTask

_TREE = {
    "Animal": {"Bird": "Crow Finch Sparrow", "Fish": "Carp Pike Trout", "Mammal": "Fox Hare"},
    "Plant": {"Flower": "Daisy Poppy Rose", "Tree": "Ash Birch Oak"},
    "Fungus": {"Mushroom": "Chanterelle Morel", "Lichen": "Beard Map"},
}
_PATHS = [
    (top, middle, leaf)
    for top, middles in _TREE.items()
    for middle, leaves in middles.items()
    for leaf in leaves.split()
]


class TaxonomyTask(ErringTask):
    """Simulates paths in a tree of three levels.

    At each level an honest annotator may take a wrong branch or stop early, and more often the
    deeper the level.
    """

    def truth(self) -> str:
        return "/".join(self.rng.choice(_PATHS))

    def noisy(self, truth: str, error_rate: float = 0.0) -> str:
        path = tuple(truth.split("/"))
        for depth in range(len(path)):
            if self.rng.random() < error_rate * (depth + 1) / 2:
                near = [other for other in _PATHS if other[:depth] == path[:depth]]
                stops = depth and self.rng.random() < 0.3
                return "/".join(path[:depth] if stops else self.rng.choice(near))
        return truth


TASK = TaxonomyTask
