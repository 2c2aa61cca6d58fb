"""Readers of scalar logs and of the hyperparameters beside them."""
