"""One module per input format. Readers yield Arrow batches and never see the store."""
