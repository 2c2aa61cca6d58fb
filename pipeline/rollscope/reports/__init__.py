"""The HTML report: turns tables from analysis into one page that works offline."""
