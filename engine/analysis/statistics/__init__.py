"""Tests against chance: parallel analysis, PERMANOVA and associations. See also `methods.permutation`."""
