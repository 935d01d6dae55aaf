"""The policy's shape, the shipped policies, and the operator's verifier commands."""
