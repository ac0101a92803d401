"""One isolated place in which a trial's processes run."""
