"""Turning what a device can spare into settings, and keeping to it."""
