"""Model servers: the local engine and the function-calling gateway."""
