"""Readers of tool logs, dumps, array files, compiled graphs and profiles."""
