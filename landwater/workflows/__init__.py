"""The jobs that join the other packages: run, sweep, score, plot, verify."""
