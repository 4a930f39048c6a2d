from livetally.kinds.simulation import Task


class PointTask(Task):
    default_noise = 2.0

    def truth(self):
        return [float(self.rng.randrange(100)) for _ in "xy"]

    def noisy(self, truth):
        return self.jitter(truth)


TASK = PointTask
