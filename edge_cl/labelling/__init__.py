"""Help with labelling: which images are worth a label, and which labels are doubtful."""
