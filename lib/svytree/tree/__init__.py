"""Regression trees.

Read in this order: `table` arranges the predictors, `scoring` scores cuts, `search` finds a node's
best split, `growth` repeats that, `pruning` and `validation` choose the size, `routing` takes rows
to their leaves, `lines` fits the leaves, and `estimator` puts them together.
"""

from svytree.tree.estimator import SurveyTree

__all__ = ["SurveyTree"]
