"""The dense recogniser: wavelet features and Gaussian densities, searched from coarse to fine."""
