"""What all else stands on: errors, devices, kernels, L-BFGS, and pairs with their folds."""
