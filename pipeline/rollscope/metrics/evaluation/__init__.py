"""How good a policy is: the summary of its episodes, intervals, histograms and curves."""
