"""Element types, layouts, quantisation, the planner and the engines."""
