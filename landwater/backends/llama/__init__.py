"""llama.cpp in this process: message to tokens to log-probabilities. Alone imports llama_cpp."""
