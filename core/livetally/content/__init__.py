"""Learns from what items contain: a model that predicts an item's value from its features.

The method runs first, on the answers alone. Ridge regression then learns to predict the method's
results, and each prediction is combined with the item's answers as a prior. This is the classifier
of Raykar and others (2010), in a form that needs only sums.
"""
