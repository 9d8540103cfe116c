"""Many files as one job: finding them, naming their outputs, and carrying on after a stop."""
