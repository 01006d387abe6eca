"""Comparing methods: data sets, scenarios, runs and their results."""
