"""Looks at observations and actions as they pass, for the table `inspections`. sql/datasets judges what was seen."""
