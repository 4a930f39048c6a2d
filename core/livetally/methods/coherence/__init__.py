"""Bernaschina (2014), chapter 3, for every kind; and the baselines that drop its weights.

Nothing vouches for itself. An annotation's coherence is its agreement with the estimate made
without it (eq. 3.2), and its weight comes from its annotator's coherence on other items (eq. 3.3).
"""
