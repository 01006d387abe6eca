"""Measuring the real learner against its plan."""
