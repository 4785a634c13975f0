"""Bayar et al., "Design Principles of Robust Multi-Armed Bandit Framework in Video Recommendations" (2023)."""
