"""The published methods, as recipes of the replay loop's parts."""
