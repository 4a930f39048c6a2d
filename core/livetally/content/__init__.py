"""Learns from what items contain: a model that predicts an item's value from its features.

This is the classifier of Raykar and others (2010), in a form that needs only sums, so that it runs
on a batch in parts. The method runs first, on the answers alone. Then:

1. Fit. Ridge regression on the standardised features predicts the method's class probabilities, or
   its number. Gold counts as certain. A large project is fitted on all its gold and a sample of
   20,000 items, or of 40 for each feature if that is more.
2. Hold out. Items are dealt into eight folds by a hash of their ids, and each is only ever
   predicted by a model of the other seven folds, so it cannot vouch for itself.
3. Test. Features are used only if they beat always guessing the average, by two standard errors.
4. Combine. A prediction becomes a prior on its item's answers: see `priors`.
5. Repeat. For labels, each fold's model is fitted twice more, to the posteriors of its own training
   items, as in EM.

The model is part of a batch's `Calibration`, and stays fixed until the next batch. It adds nothing
to the statistics: annotators' weights come from the answers alone, and so does the estimate of an
item that has no features.
"""
