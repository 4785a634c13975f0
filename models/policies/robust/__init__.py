"""The robust bandit of Bayar et al. 2023."""
