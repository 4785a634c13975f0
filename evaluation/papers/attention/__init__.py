"""The experiments of the attention-bias paper (Zhang et al., KDD 2022), in an environment built from a log."""
