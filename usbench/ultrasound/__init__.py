"""The terms of the field that the simulator, the metrics and the tasks share."""
