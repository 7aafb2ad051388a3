"""The public analyses: functions that return labelled, lazy Datasets."""
