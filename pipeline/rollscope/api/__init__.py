"""The public functions. Heavy libraries are imported by the function that needs them."""
