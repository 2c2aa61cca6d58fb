"""The HTML report: the page, with its panels' answers and a sample of rollouts in one file that works offline."""
