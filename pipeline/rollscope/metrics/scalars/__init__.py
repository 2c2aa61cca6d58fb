"""What trials logged: their names, curves and params, and which setting did best."""
