"""The four papers' experiments, and the baselines that they compare with."""
