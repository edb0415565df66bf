"""Message to tokens to log-probabilities. Knows no geography; alone imports llama_cpp."""
