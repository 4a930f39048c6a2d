"""What `livetally aggregate FILE --gold GOLD` replaces: a script of pandas and crowd-kit."""

import sys

import pandas as pd

from benchmarks.speed.batch_job import with_crowd_kit

if __name__ == "__main__":
    answers = pd.read_csv(sys.argv[1], parse_dates=["time"])
    gold = pd.read_csv(sys.argv[2], index_col="task")["label"].rename("true_label")
    with_crowd_kit(answers, gold).to_csv(sys.stdout)
