"""Eigensolvers. `eigenpairs` chooses between a full decomposition and the Krylov solver."""
