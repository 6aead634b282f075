"""Explanations of layouts, and of wrong outputs."""
