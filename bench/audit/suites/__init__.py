"""Ordinary GPU tests of the libraries, for the operations that their packages ship no test of."""
