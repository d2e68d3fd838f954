"""Models for OR-Tools' CP-SAT. Importing one loads OR-Tools."""
