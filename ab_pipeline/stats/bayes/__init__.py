"""Bayesian answers by quadrature, vectorised over comparisons, and per-user effects by BART."""
